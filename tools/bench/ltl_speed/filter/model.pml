/* As main.go. Each statement is one access of shared memory, with the local work that follows it. */
#define N 4
#define NEXT k++; k = (k == _pid -> k + 1 : k)

byte level[N], victim[N], inside, turns;

active [N] proctype compete() {
  byte l = 1, k, t;
  do
  :: level[_pid] = l;
     d_step { victim[l] = _pid; k = (_pid == 0 -> 1 : 0) }
     do
     :: d_step { k < N && level[k] < l; NEXT }
     :: k < N && level[k] >= l ->
        if
        :: victim[l] == _pid
        :: d_step { victim[l] != _pid; NEXT }
        fi
     :: d_step { k == N && l < N - 1; l++; k = 0; level[_pid] = l }
        d_step { victim[l] = _pid; k = (_pid == 0 -> 1 : 0) }
     :: d_step { k == N && l == N - 1; l = 1; k = 0; inside++ }
        t = turns;
        d_step { turns = (t + 1) % 16; t = 0 }
        inside--;
        level[_pid] = 0;
        break
     od
  od
}

ltl property { [] (inside <= 1) }
