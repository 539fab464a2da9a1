#include "analysis/jobs/neighbours.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::analysis {
namespace {

constexpr size_t most_blamed_links = 5;

}  // namespace

void Neighbours::add_job(const std::vector<sim::LinkUse>& links, int priority) {
  const auto job = static_cast<int>(links_.size());
  links_.emplace_back();
  priorities_.push_back(priority);
  for (topology::LinkId link = 0; link < std::ssize(links); ++link) {
    if (links[link].bytes > Bytes{}) {
      users_[link].push_back({job, links[link]});
      links_[job].push_back(link);
    }
  }
}

bool Neighbours::has_any(int job) const {
  return std::ranges::any_of(links_[job], [&](topology::LinkId link) {
    return router_.links()[link].can_limit && users_.at(link).size() > 1;
  });
}

std::vector<sim::LinkUse> Neighbours::links_over(Seconds time, const std::vector<Seconds>& steps) const {
  std::vector<sim::LinkUse> links(router_.links().size());
  for (const auto& [link, users] : users_) {
    for (const auto& [job, use] : users) {
      links[link].bytes += use.bytes * (time / steps[job]);
      links[link].peak = std::max(links[link].peak, use.peak);
    }
  }
  return links;
}

std::optional<Blame> Neighbours::blame(int job, const std::vector<Seconds>& steps,
                                       const std::vector<sim::LinkUse>& peaks) const {
  std::vector<double> totals(steps.size());
  // Negated, so that sorting puts the worst first.
  std::vector<std::vector<std::pair<float, topology::LinkId>>> meetings(steps.size());
  for (const topology::LinkId link : links_[job]) {
    const topology::Link& hardware = router_.links()[link];
    const std::vector<User>& users = users_.at(link);
    const auto busy_share = [&](const User& user) {
      return user.use.bytes / hardware.capacity / steps[user.job];
    };
    const double own = busy_share(*std::ranges::find(users, job, &User::job));
    for (const User& other : users) {
      if (hardware.can_limit && other.job != job && priorities_[other.job] >= priorities_[job]) {
        const double meeting = own * busy_share(other) * (peaks[link].peak / hardware.capacity);
        totals[other.job] += meeting * hardware.cables;
        meetings[other.job].emplace_back(-meeting, link);
      }
    }
  }
  Blame blame{static_cast<int>(std::ranges::max_element(totals) - totals.begin())};
  std::ranges::sort(meetings[blame.job]);
  for (const auto& [meeting, link] : meetings[blame.job]) {
    if (blame.links.size() < most_blamed_links) {
      blame.links.push_back(link);
    }
  }
  return blame.links.empty() ? std::nullopt : std::optional(blame);
}

}  // namespace lockstep::analysis
