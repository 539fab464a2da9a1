// The wheel and the tarball carry the programs that Lockstep runs, such as shfmt, in libexec/lockstep.
#pragma once

namespace lockstep::cli {

/// Puts that folder first on this process's PATH, if the program was installed with one.
void use_bundled_helpers();

}  // namespace lockstep::cli
