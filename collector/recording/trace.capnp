@0xd3b1a6c4f2e79058;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("chanwatch::schema::trace");

# The messages of a trace; collector/recording/chunk.hpp describes the framing around them. Each can be read without the
# ones before it. A reader must trust no index. Times are CLOCK_MONOTONIC nanoseconds, and code addresses are link-time.
#
# A "column" is Data with one LEB128 number for each item. A "change" is the zigzag of the difference from the item
# before, or from 0.

struct Chunk {
  union {
    opening @0 :Opening;
    model @1 :Data;  # The next piece of a model file.
    image @2 :ImagePiece;
    code @3 :Code;
    facts @4 :Facts;
  }
}

# The first chunk. The model's chunks follow it, then the outline's (image and code), then facts.
struct Opening {
  program @0 :Text;
  time @1 :UInt64;
  wallOffset @2 :Int64;  # Added to a time, it gives nanoseconds since 1970.
  standardPrefix @3 :Text;
  fromStart @4 :Bool;
  thrifty @5 :Bool;
  oneVerdict @6 :Bool;
  stall @7 :UInt64;
  modelChunks @8 :UInt32;
  outlineChunks @9 :UInt32;
  imageSize @10 :UInt64;
  segmentsDigest @11 :UInt64;
  differing @12 :List(Text);  # The functions in which the binary differs from the model.
  files @13 :List(FileName);
  windowed @14 :Bool;  # A flight recorder wrote it, so gaps are no defect.
  pid @15 :Int64;  # 0 for a core.
  container @16 :Text;
  contract @17 :Text;  # JSON, as projection/conformance/contract_file.cpp writes it. Empty with no protocol.
}

struct FileName {
  inBinary @0 :Text;
  inModel @1 :Text;
}

# Part of the executable, less what collector/recording/outline.hpp leaves out.
struct ImagePiece {
  offset @0 :UInt64;
  bytes @1 :Data;
}

# Stands in for the machine code of some functions.
struct Code {
  files @0 :List(Text);
  functions @1 :List(Function);

  struct Function {
    index @0 :UInt32;  # In the image's function table.
    exempt @1 :Bool;
    digest @2 :UInt64;
    files @3 :List(UInt32);
    operands @4 :Data;  # Column of changes.
  }
}

struct Facts {
  symbols @0 :List(Symbol);  # Of the addresses that no earlier chunk has.
  records @1 :List(Record);
}

struct Symbol {
  pc @0 :UInt64;
  frames @1 :List(Frame);  # Inlined callees first.

  struct Frame {
    function @0 :Text;
    file @1 :Text;
    line @2 :UInt32;
    functionLine @3 :UInt32;
    wrapper @4 :Bool;
  }
}

struct Record {
  union {
    gap @0 :Void;  # The recorder fell behind, and left facts out.
    events @1 :Events;
    fault @2 :Fault;
    look @3 :Look;
    tracing @4 :Tracing;
    closing @5 :Closing;
  }
}

# probes/event.h gives the meanings. A site is a pair of an address and a kind.
struct Events {
  count @0 :UInt32;
  sitePcs @1 :List(UInt64);
  siteKinds @2 :List(UInt8);
  # Columns.
  sites @3 :Data;
  times @4 :Data;  # Changes.
  goroutines @5 :Data;  # Changes from the last event of the same site.
  objects @6 :Data;  # Likewise.
  lost @7 :Data;  # Changes.
}

struct Fault {
  time @0 :UInt64;
  goroutine @1 :UInt64;
  channel @2 :UInt64;
  createdAt @3 :UInt64;
  lost @4 :UInt32;
  kind @5 :UInt16;
  pcs @6 :List(UInt64);
}

# collector/snapshot/look.hpp and collector/snapshot/snapshot.hpp give the meanings.
struct Look {
  purpose @0 :UInt8;
  heap @1 :Bool;
  distrust @2 :Text;
  consistent @3 :Bool;
  defect @4 :Text;
  overLimit @5 :Bool;
  started @6 :UInt64;
  finished @7 :UInt64;
  pause @8 :UInt64;
  timersPending @9 :Bool;
  pluginsLoaded @10 :Bool;
  reachDefect @11 :Text;
  states @12 :List(Text);

  stackCount @13 :UInt32;
  stackShapes @14 :Data;  # Column: 4 * frames + 2 * fresh + complete.
  frames @15 :Data;  # Column: changes of the address.
  frameMarks @16 :Data;  # Column: interrupted.

  goroutineCount @17 :UInt32;
  ids @18 :Data;  # Columns from here on. Changes.
  creators @19 :Data;  # Changes.
  stacks @20 :Data;
  conditions @21 :Data;  # 4 * wait + 2 * parked + system.
  stateIndices @22 :Data;
  waitingSince @23 :Data;  # Changes.
  turns @24 :Data;
  nodes @25 :Data;  # Changes.
  objectCounts @26 :Data;
  objectAddresses @27 :Data;  # Changes.
  objectNodes @28 :Data;  # Changes of 2 * node + sending.

  nodeCount @29 :UInt32;
  nodeBytes @30 :Data;
  edgeCounts @31 :Data;
  edges @32 :Data;  # Changes.

  lastId @33 :UInt64;
  connections @34 :Connections;  # Absent unless they were counted.
  objects @35 :ObjectGraph;  # Only a consistent look may have one.
  details @36 :WaitDetails;  # Only some looks have them.

  # collector/process/connections.hpp gives the meanings.
  struct Connections {
    clients @0 :UInt32;
    waitingClients @1 :UInt32;
    callsToItself @2 :UInt32;
    callsToOthers @3 :UInt32;
    knowsWhoSentLast @4 :Bool;
  }
}

# collector/snapshot/object_graph.hpp gives the meanings. Each Data is a column. In one, a "list" is its length and then
# its items, and a "pointer" is a node, an offset and a stride.
struct ObjectGraph {
  nodeCount @0 :UInt32;
  # For each node: 16 * kind + 8 * has an element size + 4 * is_guard + 2 * uniform + pointer_free, size, members,
  # address, code, and any element size. The address of a heap node is 0 unless it is waited on.
  nodes @1 :Data;
  variables @2 :List(Text);  # The name of each node that is a variable.
  edges @3 :Data;  # A list for each node, of: offset, stride, pointer, 2 * type + doubtful.
  contents @4 :Data;  # A list for each node, of: a word's index, the bits that were used, and their values.
  contentWords @5 :UInt32;  # The sum over the nodes of the last such index plus one.
  # The lists timers, in_hand and lent, then a list of holdings. Each has its goroutines as a list of changes, a list of
  # frames that are lists, and the lists deferred, others and waits.
  lists @6 :Data;
  typeNames @7 :List(Text);
  # The function values as a list of changes, then a list of: a frame's address as a change, and a list of lines.
  code @8 :Data;
  channelCount @9 :UInt32;
  channelCapacity @10 :UInt32;
  channelBuffer @11 :UInt32;
  channelClosed @12 :UInt32;
  swissMaps @13 :Bool;
}

# collector/snapshot/wait_details.hpp gives the meanings.
struct WaitDetails {
  locks @0 :List(Lock);
  names @1 :List(Name);
  counterparts @2 :List(Counterpart);
  holdings @3 :List(Holding);
  files @4 :List(File);
  samples @5 :List(Sample);
  loops @6 :List(UInt64);
  stayed @7 :List(UInt64);

  struct Holder {
    evidence @0 :UInt8;
    goroutine @1 :UInt64;
    takenAt @2 :UInt64;
    leftAt @3 :UInt64;
  }

  struct Lock {
    address @0 :UInt64;
    readers @1 :UInt32;
    isSearched @2 :Bool;
    holders @3 :List(Holder);
  }

  struct Name {
    object @0 :UInt64;
    text @1 :Text;
  }

  struct Counterpart {
    object @0 :UInt64;
    goroutine @1 :UInt64;
    at @2 :UInt64;
  }

  struct Holding {
    example @0 :UInt64;
    takenAt @1 :UInt64;
    name @2 :Text;
  }

  struct File {
    goroutine @0 :UInt64;
    use @1 :UInt8;
    descriptor @2 :Int32;
    peer @3 :Text;
    name @4 :Text;
    state @5 :Text;
    sendQueue @6 :UInt32;
    receiveQueue @7 :UInt32;
  }

  struct Sample {
    goroutine @0 :UInt64;
    frames @1 :List(UInt64);
  }
}

struct Tracing {
  time @0 :UInt64;
  traced @1 :List(Text);
  shed @2 :List(Shed);

  struct Shed {
    operation @0 :Text;
    tracedSites @1 :UInt64;
    sites @2 :UInt64;
  }
}

# The last record of a trace that is whole. A flight recorder writes one after each window.
struct Closing {
  time @0 :UInt64;
  dropped @1 :UInt64;
  inconclusive @2 :Text;
  cost @3 :Cost;
  targetSeconds @4 :Float64;
  cutShort @5 :Text;

  struct Cost {
    probeHits @0 :UInt64;
    probeSeconds @1 :Float64;
    ownSeconds @2 :Float64;
    targetSeconds @3 :Float64;
    seconds @4 :Float64;
  }
}
