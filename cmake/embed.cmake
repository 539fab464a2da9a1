# Writes `output`, a source file that holds the text of each of `files`. See lockstep_embed.

set(entries "")
foreach(file IN LISTS files)
  file(READ ${file} text)
  string(APPEND entries "      {\"${file}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE ${output} "#include \"common/resources.hpp\"

namespace lockstep::${layer} {

const Resources& resources() {
  static const Resources all = {
${entries}  };
  return all;
}

}  // namespace lockstep::${layer}
")
