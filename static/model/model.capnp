@0xe8edf0048f8448df;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("chanwatch::schema");

# The body of a model file; static/model/model_file.cpp describes the header before it, and static/model/model.hpp the meaning of
# each field. A reader must not trust any index: find_model_defect checks them all. 0xffffffff stands for "none".

struct Model {
  program @0 :Text;
  goVersion @1 :Text;
  files @2 :List(Text);
  builtInPackages @3 :List(Text);
  texts @4 :List(Text);
  functions @5 :List(Function);
  routines @6 :List(Routine);
  points @7 :List(Point);
  objects @8 :List(Object);
  listStarts @9 :List(UInt32);  # List i is listItems[listStarts[i] .. listStarts[i + 1]), ascending.
  listItems @10 :List(UInt32);
  main @11 :UInt32;
  timers @12 :UInt32;
  background @13 :UInt32;
  unbounded @14 :Text;
  fingerprint @15 :Data;
  offline @16 :Text;  # JSON, which report/check_report.cpp reads and writes.
  slice @17 :Slice;  # It may be absent.
}

# static/model/slice.hpp gives the meanings. Each Data is an array of its records, little-endian.
struct Slice {
  types @0 :Data;
  cells @1 :Data;
  instructions @2 :Data;
  sites @3 :Data;
  cases @4 :Data;
  registers @5 :Data;
  functions @6 :Data;
  globals @7 :Data;
  closings @8 :Data;
  words @9 :Data;
  keys @10 :UInt32;
  timers @11 :UInt32;
  background @12 :UInt32;
  unplaced @13 :UInt32;
  signalled @14 :UInt32;
}

struct Function {
  name @0 :Text;
  file @1 :UInt32;
  line @2 :UInt32;
  origin @3 :UInt8;
  builtIn @4 :Bool;
  shapes @5 :List(Text);
  alwaysActs @6 :Bool;
}

struct Routine {
  function @0 :UInt32;
  entry @1 :UInt32;
  first @2 :UInt32;
  end @3 :UInt32;
  frameless @4 :Bool;
  sites @5 :List(Site);
}

struct Site {
  firstLine @0 :UInt32;
  lastLine @1 :UInt32;
  points @2 :UInt32;
  resume @3 :UInt32;
  defers @4 :UInt32;
}

struct Point {
  action @0 :UInt8;
  isCase @1 :Bool;
  hasDefault @2 :Bool;
  optional @3 :Bool;
  recovers @4 :Bool;
  indirect @5 :Bool;
  routine @6 :UInt32;
  line @7 :UInt32;
  targets @8 :UInt32;
  next @9 :UInt32;
  subject @10 :UInt32;
  pair @11 :UInt32;
}

struct Object {
  name @0 :Text;
  function @1 :UInt32;
  file @2 :UInt32;
  line @3 :UInt32;
  capacity @4 :Int64;
  channel @5 :Bool;
  single @6 :Bool;
  escaped @7 :Bool;
  hidden @8 :Bool;
}
