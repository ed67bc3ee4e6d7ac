/* The dining philosophers of checker_speed.cpp, written the way that suits SPIN: no variables, and bare rendezvous
 * channels. Give spin -DN=8 for eight. */
chan forks[N] = [0] of { bit };

active [N] proctype fork() {
  do
  :: forks[_pid] ! 0; forks[_pid] ? 0
  od
}

#define left forks[_pid - N]
#define right forks[(_pid + 1) % N]

active [N] proctype philosopher() {
  do
  :: left ? 0;
     if
     :: right ? 0; left ! 0; right ! 0
     :: true -> left ! 0
     fi
  :: right ? 0;
     if
     :: left ? 0; right ! 0; left ! 0
     :: true -> right ! 0
     fi
  od
}
