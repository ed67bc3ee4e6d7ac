/* As main.go. Each statement is one operation on a channel, with the local work that follows it. */
chan jobs = [4] of { byte };
chan results = [3] of { byte };

active [3] proctype produce() {
  byte n;
  do
  :: d_step { jobs!n; n = (n + 1) % 4 }
  od
}

active [2] proctype work() {
  byte v;
  do
  :: jobs?v;
     d_step { results!(3 - v); v = 0 }
  od
}

active proctype collect() {
  do
  :: results?_
  od
}

ltl property { [] (len(jobs) == 3 -> <> (len(jobs) != 3)) }
