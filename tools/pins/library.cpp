// The library that `check --export pins` copies. It holds the checker's own successor function.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <sstream>

#include "static/go/reader.hpp"
#include "static/ltl/program/pins.hpp"
#include "static/ltl/program/running/races.hpp"
#include "tools/pins/ltsmin.hpp"

namespace chanwatch::data {
namespace {

constexpr int failure_status = 255;
constexpr std::size_t matrix_bytes = 256;  // More than LTSmin's matrix_t, whose layout varies.

[[noreturn]] void give_up(const std::string& why) {
  std::fprintf(stderr, "chanwatch: %s\n", why.c_str());
  ltsmin_abort(failure_status);
}

PinsModel appended_model() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&appended_model), &own);
  std::ostringstream content;
  content << std::ifstream(own.dli_fname, std::ios::binary).rdbuf();
  return read_pins_appendix(content.str());
}

// A vector has a slot for each number that the atoms name, or two if it has 64 bits. The last slot numbers the rest of
// the state, and is zero in a state that comes before several initial ones, and looks like them.
class Exported {
 public:
  Exported() : source_(appended_model()), program_(read_records(source_.records)), model_(program_, source_.options) {
    Stepper& stepper = own_stepper();
    starts_ = stepper.initial_states([] { return false; });
    refuse_loss(stepper.loss);
    for (const auto& [variable, address] : model_.atoms.named) {
      const std::vector<Cell>& cells = model_.types.cells(variable->type);
      for (std::uint32_t i = 0; i < cells.size(); ++i) {
        if (!is_reference(cells[i])) {
          add_slots(cells.size() == 1 ? variable->name : variable->name + "_" + std::to_string(i),
                    stepper.state.locate(address) + i, cells[i]);
        }
      }
    }
    names.emplace_back("rest");
  }

  std::size_t atoms() const { return model_.atoms.roots.size(); }

  std::vector<int> initial() {
    Stepper& stepper = own_stepper();
    stepper.open(starts_[0]);
    std::vector<int> slots = vector_of(stepper.state);
    slots.back() = starts_.size() == 1 ? slots.back() : 0;
    return slots;
  }

  std::vector<std::vector<int>> successors(const int* source) {
    Stepper& stepper = own_stepper();
    const bool is_before = source[names.size() - 1] == 0;
    std::vector<std::vector<int>> found;
    if (!is_before) {
      open(stepper.state, source);
      stepper.survey();
      refuse_loss(stepper.loss);
      if (stepper.may_race) {
        refuse_race(stepper.state);
      }
    }
    for (std::size_t i = 0; i < (is_before ? starts_.size() : stepper.moves.size()); ++i) {
      is_before ? stepper.open(starts_[i]) : stepper.take(stepper.moves[i]);
      found.push_back(vector_of(stepper.state));
    }
    if (found.empty()) {
      found.emplace_back(source, source + names.size());
    }
    return found;
  }

  int label(int atom, const int* source) {
    State& state = own_stepper().state;
    source[names.size() - 1] == 0 ? own_stepper().open(starts_[0]) : open(state, source);
    return static_cast<int>(model_.atoms.letter_of(state, model_.store) >> atom & 1);
  }

  std::vector<std::string> names;
  std::set<std::size_t> booleans;  // Among the slots.

 private:
  struct Shown {
    std::uint32_t at;
    bool is_wide;
  };
  struct Rest {
    Word id = 0;
    std::vector<Word> key;
  };

  Stepper& own_stepper() {
    thread_local Stepper stepper(model_, {source_.partial_order});
    return stepper;
  }

  void refuse_race(const State& state) {
    Races found;
    found.note(state);
    const std::lock_guard lock(races_mutex_);
    races_.add(found);
    refuse_loss(races_.beyond_the_model());
  }

  void refuse_loss(const std::optional<Loss>& loss) const {
    if (loss) {
      const Position place = model_.position_of(loss->site);
      give_up(place.file + ":" + std::to_string(place.line) + ": " + loss->reason);
    }
  }

  void add_slots(std::string name, std::uint32_t at, Cell cell) {
    std::ranges::replace_if(name, [](char letter) { return letter == '.' || letter == '@'; }, '_');
    shown_.push_back({at, cell == Cell::Wide});
    if (cell == Cell::Boolean) {
      booleans.insert(names.size());
    }
    add_name(name);
    if (cell == Cell::Wide) {
      add_name(name + "_high");
    }
  }

  // LTSmin's formulas find slots and labels by name, in one table.
  void add_name(std::string name) {
    const bool is_label = name.starts_with("atom") && name.find_first_not_of("0123456789", 4) == std::string::npos;
    name += is_label || name == "rest" ? "_" : "";
    while (std::ranges::count(names, name) != 0) {
      name += '_';
    }
    names.push_back(std::move(name));
  }

  // What does not fit the slots stays with the rest, so the high slot is zero for any number that fits the low one.
  std::vector<int> vector_of(const State& state) {
    std::vector<Word> rest = state.words();
    std::vector<int> slots;
    slots.reserve(names.size());
    for (const auto [at, is_wide] : shown_) {
      slots.push_back(static_cast<int>(rest[at]));
      rest[at] = apply(Operator::Subtract, {}, rest[at], slots.back());
      if (is_wide) {
        slots.push_back(static_cast<int>(std::exchange(rest[at], 0) >> 32));
      }
    }
    slots.push_back(static_cast<int>(rests_.intern(rest, [](Rest&) { return 0; }).id));
    return slots;
  }

  void open(State& state, const int* slots) const {
    std::vector<Word> words = rests_[slots[names.size() - 1]].key;
    for (const auto [at, is_wide] : shown_) {
      words[at] = apply(Operator::Add, {}, words[at] + (is_wide ? Word{slots[1]} << 32 : 0), slots[0]);
      slots += is_wide ? 2 : 1;
    }
    state.open(std::span<const Word>(words));
  }

  const PinsModel source_;
  const ir::Program program_;
  const Model model_;
  std::vector<std::vector<std::uint8_t>> starts_;
  std::vector<Shown> shown_;
  Pool<Rest> rests_;
  std::mutex races_mutex_;
  Races races_;
};

Exported& only_model() {
  static Exported exported;
  return exported;
}

// No exception may reach LTSmin, which is C.
template <typename Use>
auto with_model(Use use) try {
  return use(only_model());
} catch (const Unsupported& lack) {
  give_up(lack.reason);
} catch (const std::exception& error) {
  give_up(error.what());
}

int next_states(grey_box_model*, int group, int* source, TransitionCB report, void* context) {
  std::vector<std::vector<int>> found = with_model([&](Exported& model) { return model.successors(source); });
  for (std::vector<int>& target : found) {
    transition_info info{nullptr, group, 0};
    report(context, &info, target.data(), nullptr);
  }
  return static_cast<int>(found.size());
}

int state_label(grey_box_model*, int label, int* state) {
  return with_model([&](Exported& model) { return model.label(label, state); });
}

// LTSmin keeps it.
matrix* full_matrix(int rows, int columns) {
  auto* full = static_cast<matrix*>(std::calloc(1, matrix_bytes));
  dm_create(full, rows, columns);
  for (int cell = 0; cell < rows * columns; ++cell) {
    dm_set(full, cell / columns, cell % columns);
  }
  return full;
}

void describe(Exported& exported, grey_box_model* model) {
  const auto length = static_cast<int>(exported.names.size());
  const auto atoms = static_cast<int>(exported.atoms());
  lts_type_s* type = lts_type_create();
  lts_type_set_state_length(type, length);
  const int integer = lts_type_put_type(type, "numeric", LTStypeSInt32, nullptr);
  const int boolean = lts_type_put_type(type, "bool", LTStypeBool, nullptr);
  for (int slot = 0; slot < length; ++slot) {
    lts_type_set_state_name(type, slot, exported.names[slot].c_str());
    lts_type_set_state_typeno(type, slot, exported.booleans.contains(slot) ? boolean : integer);
  }
  lts_type_set_state_label_count(type, atoms);
  for (int atom = 0; atom < atoms; ++atom) {
    lts_type_set_state_label_name(type, atom, ("atom" + std::to_string(atom)).c_str());
    lts_type_set_state_label_typeno(type, atom, boolean);
  }
  GBsetLTStype(model, type);
  GBsetInitialState(model, exported.initial().data());
  GBsetDMInfo(model, full_matrix(1, length));
  GBsetStateLabelInfo(model, full_matrix(atoms, length));
  GBsetNextStateLong(model, next_states);
  GBsetStateLabelLong(model, state_label);
}

}  // namespace
}  // namespace chanwatch::data

extern "C" {

char pins_plugin_name[] = "chanwatch";

void pins_model_init(grey_box_model* model) {
  chanwatch::data::with_model([&](auto& exported) { chanwatch::data::describe(exported, model); });
}
}
