#pragma once

#include "collector/recording/record.hpp"
#include "collector/recording/schema.hpp"
#include "collector/snapshot/wait_details.hpp"

// Between records and their messages. Readers throw Malformed or kj::Exception, and what they return is safe to index.
namespace chanwatch::record {

inline constexpr std::size_t most_events_in_a_record = 1 << 16;

void write_record(wire::Record::Builder out, const Record& record);
Record read_record(wire::Record::Reader in);

// A few compressed bytes can stand for gigabytes of records. This tells without decoding them.
bool fits_in_memory(capnp::List<wire::Record>::Reader records);

void write_events(wire::Events::Builder out, const Events& events);
Events read_events(wire::Events::Reader in);

// The goroutines' labels are text from the heap, so they are left out.
void write_look(wire::Look::Builder out, const Look& look);
Look read_look(wire::Look::Reader in);
std::uint64_t decoded_bytes(wire::Look::Reader in);  // At most.

// Of the objects' contents, only the bits that have been used are written. `snapshot` has its goroutines already.
void write_objects(wire::ObjectGraph::Builder out, const ObjectGraph& graph);
ObjectGraph read_objects(wire::ObjectGraph::Reader in, const Snapshot& snapshot);
std::uint64_t decoded_bytes(wire::ObjectGraph::Reader in);

void write_details(wire::WaitDetails::Builder out, const WaitDetails& details);
WaitDetails read_details(wire::WaitDetails::Reader in);
std::uint64_t decoded_bytes(wire::WaitDetails::Reader in);

void write_opening(wire::Opening::Builder out, const Opening& opening);
Opening read_opening(wire::Opening::Reader in);

}  // namespace chanwatch::record
