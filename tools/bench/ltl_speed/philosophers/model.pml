/* As main.go. Each statement is one operation on a mutex or the counter. */
#define N 11
#define FIRST (_pid == N - 1 -> 0 : _pid)
#define SECOND (_pid == N - 1 -> N - 1 : _pid + 1)

bool forks[N];
byte eating;

active [N] proctype dine() {
  do
  :: d_step { !forks[FIRST]; forks[FIRST] = true }
     d_step { !forks[SECOND]; forks[SECOND] = true }
     eating++;
     eating--;
     forks[SECOND] = false;
     forks[FIRST] = false
  od
}

ltl property { [] <> (eating > 0) }
