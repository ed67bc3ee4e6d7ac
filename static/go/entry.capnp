@0xc41f6b7d93a2e85b;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("chanwatch::exported");

# What the Go front end gives chanwatch. static/go/ir.hpp has the meaning of the fields that it shares. A number indexes
# a list of its own Entry or Manifest, and -1 is none.
#
# static/frontend/records.go repeats each struct, field for field, and lays it out by one rule: wider numbers come before
# narrower ones. No version of this schema is read by another, as the front end's own digest is part of every key.

struct Manifest {
  staleTicks @0 :Bool;
  nilPanics @1 :Bool;
  survey @2 :Bool;
  goVersion @3 :Text;
  packages @4 :List(Package);  # Each after its imports.
  roots @5 :List(Int32);
  tests @6 :List(TestFile);
}

struct Package {
  origin @0 :Int32;
  opaque @1 :Bool;
  importsUnsafe @2 :Bool;
  isProgram @3 :Bool;
  path @4 :Text;
  file @5 :Text;   # Of the cache, which starts with the Entry,
  entry @6 :Data;  # or else the Entry itself.
}

# A test that a survey does not load.
struct TestFile {
  package @0 :Int32;
  concurrent @1 :Bool;
  path @2 :Text;
  names @3 :List(Text);
}

# One package: all that it declares, and the instances and wrappers that those need. What another package declares is
# only named. Rows of one identity, in whatever entries, are one type or function.
struct Entry {
  init @0 :Int32;
  main @1 :Int32;
  declarations @2 :Data;  # Export data, for type-checking the packages that import this one.
  packages @3 :List(Text);
  files @4 :List(Text);
  ops @5 :List(Text);
  types @6 :List(Type);
  selectors @7 :List(Selector);
  globals @8 :List(Global);
  functions @9 :List(Function);
  declared @10 :List(Int32);      # Functions and methods that are not generic.
  linknames @11 :List(Linkname);
  assembly @12 :List(Text);       # The symbols that its assembly names.
  callbacks @13 :List(Int32);     # Functions exported to C.
  setElsewhere @14 :List(Int32);  # Variables that the SSA leaves zero.
  uninstantiated @15 :List(Text);
}

# A named type has an underlying type in place of a kind. One that another package declares has neither.
struct Type {
  length @0 :Int64;
  kind @1 :Int32;
  underlying @2 :Int32;
  elem @3 :Int32;
  key @4 :Int32;
  dynamic @5 :Bool;  # The row has the methods, and the types that reflection can derive from this one.
  identity @6 :Text;
  name @7 :Text;
  fields @8 :List(Field);
  results @9 :List(Int32);
  methods @10 :List(Method);
  derived @11 :List(Int32);
}

struct Field {
  type @0 :Int32;
  open @1 :Bool;
  name @2 :Text;
}

struct Method {
  selector @0 :Int32;
  function @1 :Int32;
}

struct Selector {
  signature @0 :Int32;
  exported @1 :Bool;
  name @2 :Text;
}

struct Global {
  package @0 :Int32;
  type @1 :Int32;  # None if another package declares it.
  file @2 :Int32;
  line @3 :Int32;
  isChannel @4 :Bool;
  name @5 :Text;
}

struct Linkname {
  function @0 :Int32;
  global @1 :Int32;
  symbol @2 :Text;
}

struct Function {
  package @0 :Int32;
  kind @1 :Int32;  # None if another package declares it.
  parent @2 :Int32;
  file @3 :Int32;
  line @4 :Int32;
  signature @5 :Int32;
  params @6 :Int32;
  captures @7 :Int32;
  unique @8 :Bool;    # A closure, bound method or method expression: each is its own function, whatever its identity.
  exported @9 :Bool;  # This and the next are of the outermost function.
  instance @10 :Bool;
  identity @11 :Text;
  name @12 :Text;
  declaredAs @13 :Text;
  typeArguments @14 :List(Int32);
  spans @15 :List(Int32);  # Pairs.
  blocks @16 :List(Block);
  values @17 :List(Value);
}

struct Block {
  first @0 :Int32;
  end @1 :Int32;
  next @2 :List(Int32);
}

struct Value {
  op @0 :Int32;
  type @1 :Int32;
  file @2 :Int32;
  line @3 :Int32;
  operands @4 :List(Int32);
  numbers @5 :List(Int32);
  texts @6 :List(Text);
}
