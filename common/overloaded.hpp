// Several lambdas as one visitor of a std::variant.
#pragma once

namespace lockstep {

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace lockstep
