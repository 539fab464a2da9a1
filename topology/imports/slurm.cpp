// A fabric from Slurm's topology.conf or topology.yaml. The file gives only the shape of a tree, so the
// cables are assumed: a switch's uplinks carry all that lies below it, less the oversubscription, evenly to
// each of its parents.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/text.hpp"
#include "topology/imports/slurm_conf.hpp"
#include "topology/imports/survey.hpp"
#include "topology/network/hostlist.hpp"
#include "topology/network/tiers.hpp"

namespace lockstep::topology {
namespace {

/// Switches have the same numbers here, in the file and in the survey.
class Tree {
 public:
  Tree(SlurmConf conf, Survey& survey)
      : conf_(std::move(conf)), survey_(survey), vertices_(conf_.switches.size()) {}

  void build() {
    survey_.notes() = conf_.notes;
    for_each_switch([&](int, const SlurmSwitch& entry) { survey_.add_switch(entry.name); });
    for_each_switch([&](int number, const SlurmSwitch& entry) { add_children(number, entry); });
    add_nics();
    add_uplinks(from_the_leaves_up());
    if (conf_.has_blocks) {
      const bool spans_nodes = survey_.nodes().domain_gpus > survey_.nodes().gpus;
      survey_.notes().push_back(
          fmt::format("each block is taken to be a leaf switch, each larger block a switch over them, and "
                      "one switch to join all; {}",
                      spans_nodes ? fmt::format("each block is also an NVLink domain, of up to {} GPUs",
                                                survey_.nodes().domain_gpus)
                                  : "if blocks are NVLink domains, set cluster.domain_gpus"));
    }
    if (conf_.has_link_speeds) {
      survey_.notes().emplace_back("LinkSpeed has no unit, and is ignored, as Slurm ignores it");
    }
  }

 private:
  struct Vertex {
    std::vector<int> parents;
    int children = 0;
    int height = 0;
    /// The bandwidth that reaches it from below, in NICs.
    double width = 0;
  };

  template <class Action>
  void for_each_switch(Action action) {
    for (int number = 0; number < static_cast<int>(conf_.switches.size()); ++number) {
      const SlurmSwitch& entry = conf_.switches[number];
      at_place(line_of(entry.source, entry.line), [&] { action(number, entry); });
    }
  }

  /// A child that is listed twice counts once, as in Slurm. Returns whether `parent` is new.
  bool add_parent(std::vector<int>& parents, int parent) {
    check_cable_count(++listed_children_);
    if (!parents.empty() && parents.back() == parent) {
      return false;
    }
    parents.push_back(parent);
    return true;
  }

  void add_children(int number, const SlurmSwitch& entry) {
    if (entry.nodes.empty() && entry.switches.empty()) {
      survey_.notes().push_back(fmt::format("block {} has no nodes", quote(entry.name)));
    }
    if (conf_.has_blocks && !entry.nodes.empty()) {
      survey_.start_block();
    }
    for (const std::string& name : expand_hostlist(entry.nodes)) {
      const int node = survey_.find_node(name) ? *survey_.find_node(name) : survey_.add_node(name);
      leaves_of_node_.resize(std::max<size_t>(leaves_of_node_.size(), node + 1));
      std::vector<int>& leaves = leaves_of_node_[node];
      add_parent(leaves, number);
      if (conf_.has_blocks && leaves.size() > 1) {
        throw InputError(fmt::format("node {} is already in block {}; put it in one", quote(name),
                                     quote(conf_.switches[leaves.front()].name)));
      }
      if (static_cast<int>(leaves.size()) > survey_.nodes().nics) {
        throw InputError(
            fmt::format("node {} is on {} switches, but has {} NICs; raise cluster.nics_per_node",
                        quote(name), leaves.size(), survey_.nodes().nics));
      }
    }
    for (const std::string& name : expand_hostlist(entry.switches)) {
      const std::optional<int> child = survey_.find_switch(name);
      if (!child) {
        throw InputError(fmt::format("switch {} has no line; add \"SwitchName={} ...\", or remove it here",
                                     quote(name), name));
      }
      vertices_[number].children += add_parent(vertices_[*child].parents, number) ? 1 : 0;
    }
  }

  /// A node on several leaves has an equal run of its NICs on each.
  void add_nics() {
    const int nics = survey_.nodes().nics;
    for (int node = 0; node < static_cast<int>(leaves_of_node_.size()); ++node) {
      const std::vector<int>& leaves = leaves_of_node_[node];
      for (int nic = 0; nic < nics; ++nic) {
        const int leaf = leaves[nic * leaves.size() / nics];
        survey_.add_nics(node, leaf, std::nullopt);
        ++vertices_[leaf].width;
      }
    }
  }

  /// Every switch after its children. Sets the heights.
  std::vector<int> from_the_leaves_up() {
    std::vector<int> order;
    for (int number = 0; number < static_cast<int>(vertices_.size()); ++number) {
      if (vertices_[number].children == 0) {
        order.push_back(number);
      }
    }
    for (size_t done = 0; done < order.size(); ++done) {
      const Vertex& child = vertices_[order[done]];
      for (const int parent : child.parents) {
        vertices_[parent].height = std::max(vertices_[parent].height, child.height + 1);
        if (--vertices_[parent].children == 0) {
          order.push_back(parent);
        }
      }
    }
    for_each_switch([&](int number, const SlurmSwitch& entry) {
      if (vertices_[number].children > 0) {
        throw InputError(
            fmt::format("the switches below {} lead round in a circle; a switch cannot be its own "
                        "descendant",
                        quote(entry.name)));
      }
    });
    return order;
  }

  void add_uplinks(const std::vector<int>& order) {
    int tiers = 0;
    for (const Vertex& vertex : vertices_) {
      tiers = std::max(tiers, vertex.height);
    }
    const std::vector<double> ratios = tier_ratios(survey_.spec(), tiers, survey_.notes());
    for (const int number : order) {
      const Vertex& child = vertices_[number];
      for (const int parent : child.parents) {
        const double width =
            child.width / ratios[vertices_[parent].height - 1] / static_cast<double>(child.parents.size());
        if (width > 0) {
          const Trunk trunk(width, survey_.nodes().nic_rate);
          survey_.add_cables(number, parent, trunk.rate, trunk.cables);
          vertices_[parent].width += width;
        }
      }
    }
    const bool thinned = std::any_of(ratios.begin(), ratios.end(), [](double ratio) { return ratio > 1; });
    survey_.notes().push_back(fmt::format(
        "it lists no cables, so each node is taken to have {} NICs of {}, and the uplinks to be {}",
        survey_.nodes().nics, pretty(survey_.nodes().nic_rate),
        thinned ? fmt::format("oversubscribed {} from the leaves up", fmt::join(ratios, ", "))
                : "non-blocking"));
  }

  SlurmConf conf_;
  Survey& survey_;
  std::vector<Vertex> vertices_;
  std::vector<std::vector<int>> leaves_of_node_;
  size_t listed_children_ = 0;
};

}  // namespace

void read_slurm(std::string_view text, const std::string& source, Survey& survey) {
  Tree(parse_slurm_conf(text, source), survey).build();
}

void read_slurm_yaml(std::string_view text, const std::string& source, Survey& survey) {
  Tree(parse_slurm_yaml(text, source), survey).build();
}

}  // namespace lockstep::topology
