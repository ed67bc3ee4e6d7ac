#pragma once

#include <deque>
#include <span>

#include "collector/process/connections.hpp"
#include "monitor/code_map.hpp"
#include "monitor/growth/growth.hpp"

namespace chanwatch {

// A group that piles up.
struct Pile {
  // In the order in which they are likely to be the cause of the rest.
  enum class Reason : std::uint8_t { Blocked, Full, ClientsWait, CallsWait, BodiesUnread, ConnectionsIdle, NoClients };

  Trend trend;
  Reason reason = Reason::NoClients;
};

// A group that may pile up or be healthy.
struct Doubt {
  enum class Reason : std::uint8_t { Uneven, Standing, Unrelated, Surplus, Streams, AnswersUnseen };

  Trend trend;
  Reason reason = Reason::Uneven;
};

// Tells the groups that pile up from those that grow because ever more clients are connected and served, which is the
// one healthy cause of growth without end.
class Clients {
 public:
  struct Judgement {
    std::vector<Pile> piles;
    std::vector<Doubt> doubts;
    bool guessed = false;  // Growth was put down to clients that could not be counted, or seen to get answers.
  };

  explicit Clients(const CodeMap& code) : code_(code) {}

  void count(double time, Connections connections);
  Judgement judge(std::span<const Trend> trends, Window window) const;

 private:
  class Judge;

  const CodeMap& code_;
  std::deque<std::pair<double, Connections>> counts_;
};

std::vector<SourceFrame> frames_of(const CodeMap& code, const Likeness& place);

}  // namespace chanwatch
