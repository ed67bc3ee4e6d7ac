#include <gtest/gtest.h>

#include "tests/static/checker/assemble.hpp"

namespace chanwatch::checker {
namespace {

struct Example {
  const char* name;
  const char* verdicts;  // Deadlock freedom, liveness, safety and eventual reception.
  const char* text;
  const char* classic = nullptr;  // If its verdicts differ.
};

// `expect` blocks unless its arguments are equal, and `possible` fails safety if they can be.
constexpr std::string_view helpers = R"(
  def expect a b; same = equal a b; branch same -> end no; no: select
  def possible a b; same = equal a b; branch same -> yes end; yes: c = new-channel 0; close c; close c
  def sender c; send c
  def receiver c; receive c
  def closer c; close c
  def spin; top: move -> top
)";

constexpr Example examples[] = {
    {"nothing", "YYYY", "def main"},
    {"meeting", "YYYY", "def main; c = new-channel 0; spawn sender c; receive c"},
    {"no_partner", "NNYY", "def main; c = new-channel 0; send c"},
    {"cannot_meet_itself", "NNYY", "def main; c = new-channel 0; select send c -> end | receive c -> end"},
    {"leak_after_main", "YNYY", "def main; c = new-channel 0; spawn sender c", "NNYY"},
    {"spinner_hides_deadlock", "YNYY", "def main; c = new-channel 0; spawn spin; receive c", "NNYY"},
    {"nil_blocks", "NNYY", "def main; receive 0"},
    {"nil_case_is_off", "YYYY", "def main; select receive 0 -> bad | outside -> end; bad: select"},
    {"resting", "YYYY", "def main; rest select"},
    {"buffer_keeps_order", "YYYY",
     "def main; c = new-channel 2; send c 5; send c 6; n = length c; call expect n 2; x = receive c; call expect x 5;"
     "x = receive c; call expect x 6; n = capacity c; call expect n 2"},
    {"full_buffer", "NNYN", "def main; c = new-channel 1; send c; send c"},
    {"unread_message", "YYYN", "def main; c = new-channel 1; send c"},
    {"unread_beside_busy_loop", "YYYN",
     "def main; c = new-channel 1; d = new-channel 1; send c; top: send d; receive d; n = length c; branch n -> top "
     "end"},
    {"closed_drains_then_says_so", "YYYY",
     "def main; c = new-channel 1; send c 7; close c; x ok = receive c; call expect x 7; call expect ok 1;"
     "x ok = receive c; call expect x 0; call expect ok 0"},
    {"range_ends_on_close", "YYYY",
     "def main; c = new-channel 0; spawn producer c; top: _ ok = receive c; branch ok -> top end;"
     "def producer c; top: send c; choose -> top done; done: close c"},
    {"send_on_closed", "YYNY", "def main; c = new-channel 0; spawn sender c; close c"},
    {"select_sends_on_closed", "YYNY", "def main; c = new-channel 0; close c; select send c -> end | default -> end"},
    {"double_close", "YYNY", "def main; c = new-channel 0; spawn closer c; close c"},
    {"close_nil", "YYNY", "def main; close 0"},
    {"default_loses_to_a_buffer", "YYYY",
     "def main; c = new-channel 1; send c; select receive c -> end | default -> bad; bad: select"},
    {"default_can_beat_a_sender", "YNYY",
     "def main; c = new-channel 0; spawn sender c; select receive c -> end | default -> end", "NNYY"},
    {"two_polls_never_meet", "YYYY",
     "def main; c = new-channel 0; spawn poll c; select receive c -> bad | default -> end; bad: select;"
     "def poll c; select send c -> end | default -> end"},
    {"channel_over_channel", "YYYY",
     "def main; c = new-channel 0; spawn serve c; r = new-channel 0; send c r; receive r;"
     "def serve c; r = receive c; send r"},
    {"three_against_three", "YYYY",
     "def main; c = new-channel 0; top: spawn sender c; i = add i 1; more = less i 3; branch more -> top take;"
     "take: receive c; i = subtract i 1; branch i -> take end"},
    {"three_against_two", "YNYY",
     "def main; c = new-channel 0; top: spawn sender c; i = add i 1; more = less i 3; branch more -> top take;"
     "take: receive c; receive c",
     "NNYY"},
    {"starved_beside_live_loop", "YNYY",
     "def main; a = new-channel 0; b = new-channel 0; spawn feed a; spawn sender b; top: receive a; "
     "branch 0 -> other top; other: receive b -> top; def feed c; top: send c -> top"},
    {"no_fairness_is_needed", "YYYY",
     "def main; a = new-channel 0; b = new-channel 0; spawn feed a; spawn sender b;"
     "top: select receive a -> top | receive b -> top; def feed c; top: send c -> top"},
    {"arithmetic", "YYYY",
     "def main; x = multiply 3 4; x = divide x 5; call expect x 2; x = remainder 7 4; call expect x 3;"
     "x = less-equal 3 3; call expect x 1; x = not-equal 3 3; call expect x 0; a b = move 1 2; a b = move b a;"
     "call expect b 1"},
    {"large_result_is_unknown", "YYNY", "def main; x = add 32 1; call possible x 0"},
    {"outside_world", "YYYY", "def main; send ?; receive ?; lock ?; close ?; close ?; waitgroup-wait ?; cond-wait ? ?"},
    {"records", "YYYY",
     "def main; c = new-channel 0; r = new-record 2 c; spawn use r; x = fetch-add r 1 4; call expect x 4;"
     "x = swap r 1 9; call expect x 4; x = compare-and-swap r 1 8 0; call expect x 0;"
     "x = compare-and-swap r 1 9 1; call expect x 1; x = load r 1; call expect x 1; receive c;"
     "def use r; c = load r 0; send c"},
    {"race_on_a_field", "YYNY", "def main; spawn set; x = load shared 0; call possible x 1; def set; store shared 0 1"},
    {"shared_record_as_a_value", "YYYY",
     "def main; c = new-channel 0; store shared 0 c; r = new-record 1 shared; spawn use r; receive c;"
     "def use r; s = load r 0; call expect s shared; c = load s 0; send c"},
    {"unknown_index_reads_any_field", "YYNY", "def main; r = new-record 3 0 0 5; x = load r ?; call possible x 5"},
    {"nil_record_exits", "YYYY", "def main; load 0 0; select"},
    {"results", "YYYY",
     "def main; a b = call two; call expect b 2; def two; a b = call pair; return b a; def pair; return 2 1"},
    {"defers_run_last_first", "YYYY",
     "def main; c = new-channel 1; x = call work c; call expect x 3; receive c;"
     "def work c; defer closer c; defer sender c; return 3"},
    {"run_defers", "YYYY", "def main; c = new-channel 1; defer sender c; run-defers; receive c"},
    {"goexit_runs_every_frames_defers", "YYYY",
     "def main; c = new-channel 0; spawn outer c; receive c; def outer c; defer sender c; call inner; select;"
     "def inner; goexit"},
    {"exit_ends_waits", "YYYY", "def main; c = new-channel 0; spawn sender c; spawn spin; new-mutex; exit"},
    {"exit_on_one_path", "YNYY", "def main; c = new-channel 0; spawn sender c; choose -> die end; die: exit", "NNYY"},
    {"server_that_may_exit_still_leaks", "YNYY",
     "def main; c = new-channel 0; spawn sender c; t = new-timer 1; top: receive t; choose -> top die; die: exit"},
    {"released_on_the_way_out", "YYYY",
     "def main; c = new-channel 0; spawn sender c; t = new-timer 1; top: receive t; choose -> top die;"
     "die: receive c; exit"},
    {"panic_before_a_slow_exit", "YYNY", "def main; c = new-channel 1; spawn sender c; close c; exit"},
    {"mutex", "YYYY", "def main; m = new-mutex; spawn use m; call use m; def use m; lock m; unlock m"},
    {"lock_twice", "NNYY", "def main; m = new-mutex; lock m; lock m"},
    {"lock_order", "NNYY",
     "def main; a = new-mutex; b = new-mutex; spawn both a b; call both b a;"
     "def both a b; lock a; lock b; unlock b; unlock a"},
    {"unlock_of_unlocked", "YYNY", "def main; m = new-mutex; unlock m"},
    {"readers_share", "YYYY",
     "def main; m = new-mutex; rlock m; x = try-rlock m; call expect x 1; x = try-lock m; call expect x 0;"
     "runlock m; runlock m; x = try-lock m; call expect x 1; x = try-rlock m; call expect x 0"},
    {"waiting_writer_blocks_readers", "NNYY",
     "def main; m = new-mutex; spawn write m; rlock m; rlock m; runlock m; runlock m; def write m; lock m; unlock m"},
    {"wait_group", "YYYY",
     "def main; g = new-waitgroup; waitgroup-add g 2; spawn done g; spawn done g; waitgroup-wait g;"
     "def done g; waitgroup-add g -1"},
    {"missing_done", "NNYY", "def main; g = new-waitgroup; waitgroup-add g 2; waitgroup-add g -1; waitgroup-wait g"},
    {"done_before_add", "YYNY",
     "def main; g = new-waitgroup; spawn done g; waitgroup-add g 1; def done g; waitgroup-add g -1"},
    {"cond_with_a_flag", "YYYY",
     "def main; m = new-mutex; c = new-cond; spawn set m c; lock m; top: x = load shared 0; branch x -> out wait;"
     "wait: cond-wait c m -> top; out: unlock m; def set m c; lock m; store shared 0 1; signal c; unlock m"},
    {"lost_wakeup", "NNYY",
     "def main; m = new-mutex; c = new-cond; spawn wake c; lock m; cond-wait c m; def wake c; signal c"},
    {"signal_wakes_one", "YNYY",
     "def main; m = new-mutex; c = new-cond; lock m; spawn sleep m c; lock m; spawn sleep m c; lock m; signal c;"
     "unlock m; def sleep m c; cond-wait c m; unlock m",
     "NNYY"},
    {"broadcast_wakes_all", "YYYY",
     "def main; m = new-mutex; c = new-cond; lock m; spawn sleep m c; lock m; spawn sleep m c; lock m; broadcast c;"
     "unlock m; def sleep m c; cond-wait c m; unlock m"},
    {"once", "YYYY",
     "def main; o = new-once; c = new-channel 0; spawn stop o c; call stop o c; receive c;"
     "def stop o c; first = once-begin o; branch first -> do end; do: close c; once-end o"},
    {"once_within_once", "NNYY", "def main; o = new-once; once-begin o; once-begin o"},
    {"cancel_reaches_children", "YYYY",
     "def main; a = new-context 0; b = new-context a; spawn receiver b; x = cancelled b; call expect x 0; cancel a;"
     "x = cancelled b; call expect x 1"},
    {"cancel_spares_parents", "NNYY", "def main; a = new-context 0; b = new-context a; cancel b; receive a"},
    {"deadline", "YYYY",
     "def main; a = new-context 0 1; b = new-context a; receive b; x = cancelled a; call expect x 1"},
    {"deadline_may_be_ahead", "YYNY", "def main; a = new-context ?; x = cancelled a; call possible x 0"},
    {"timer_fires_once", "NNYY", "def main; t = new-timer; receive t; receive t"},
    {"stopped_timer", "NNYY", "def main; t = new-timer 1; stop-timer t; receive t"},
    {"reset_timer", "YYYY",
     "def main; t = new-timer; receive t; x = reset-timer t; call expect x 0; x = stop-timer t; call expect x 1;"
     "reset-timer t; receive t"},
    {"ticker", "YYYY", "def main; t = new-timer 1; top: receive t -> top"},
    {"give_up", "????", "def main; c = new-channel 0; spawn sender c; give-up"},
    {"give_up_keeps_failures", "NN??", "def main; choose -> a b; a: give-up; b: select"},
    {"give_up_unreached", "YYYY", "def main; branch 1 -> end a; a: give-up"},
    {"unknown_capacity", "????", "def main; c = new-channel ?; send c"},
    {"wrong_kind", "????", "def main; m = new-mutex; send m"},
};

class Semantics : public testing::TestWithParam<Example> {};

TEST_P(Semantics, GivesTheVerdictsInBothMeaningsWithAndWithoutReductions) {
  const Example& example = GetParam();
  const System system = assemble(example.text + std::string(helpers));
  for (const bool reductions : {true, false}) {
    SCOPED_TRACE(reductions ? "with reductions" : "without reductions");
    EXPECT_EQ(letters(verify(system, {.reductions = reductions})), example.verdicts);
    EXPECT_EQ(letters(verify(system, {.classic = true, .reductions = reductions})),
              example.classic != nullptr ? example.classic : example.verdicts);
  }
}

INSTANTIATE_TEST_SUITE_P(Check, Semantics, testing::ValuesIn(examples),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace chanwatch::checker
