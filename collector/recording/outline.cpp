#include "collector/recording/outline.hpp"

#include <absl/container/flat_hash_map.h>
#include <elf.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include "collector/recording/column.hpp"
#include "collector/recording/redaction.hpp"

namespace chanwatch::record {
namespace {

using fingerprint::FunctionCode;

constexpr std::size_t piece_size = 1 << 20;
constexpr std::size_t functions_in_a_chunk = 1 << 13;
constexpr std::uint64_t most_code_bytes = 512 << 20;
constexpr std::uint8_t filler = '?';  // Not 0, or blanked data could pass for data that is zero.

PackedChunk pack_piece(std::uint64_t offset, bytes::Span piece) {
  capnp::MallocMessageBuilder message;
  wire::ImagePiece::Builder out = message.initRoot<wire::Chunk>().initImage();
  out.setOffset(offset);
  out.setBytes({piece.data(), piece.size()});
  return pack(message);
}

void pack_image(const GoBinary& binary, std::span<const LinkedRange> left_out, PackedOutline& outline) {
  const ElfImage& image = binary.image();
  const auto add = [&](std::uint64_t offset, bytes::Span piece) {
    outline.chunks.push_back(pack_piece(offset, piece));
    outline.image_size = std::max(outline.image_size, offset + piece.size());
  };
  const auto header = *bytes::load<Elf64_Ehdr>(image.contents());
  add(0, image.contents().first(sizeof header));
  add(header.e_phoff, bytes::slice(image.contents(), header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)));
  for (const ElfImage::Segment& segment : image.segments()) {
    for (std::size_t at = 0; at < segment.data.size(); at += piece_size) {
      const bytes::Span whole = bytes::slice(segment.data, at, piece_size);
      const LinkedRange span{segment.address + at, segment.address + at + whole.size()};
      const std::uint64_t offset = whole.data() - image.contents().data();
      if (binary.module().text.contains(span.begin) && binary.module().text.contains(span.end)) {
        outline.image_size = std::max(outline.image_size, offset + whole.size());
        continue;
      }
      std::vector<std::uint8_t> piece(whole.begin(), whole.end());
      for (const LinkedRange range : left_out) {
        const std::uint64_t begin = std::clamp(range.begin, span.begin, span.end);
        const std::uint64_t end = std::clamp(range.end, begin, span.end);
        std::ranges::fill(std::span(piece).subspan(begin - span.begin, end - begin), filler);
      }
      add(offset, piece);
    }
  }
}

PackedChunk pack_code(const GoBinary& binary, std::span<const FunctionCode> functions) {
  capnp::MallocMessageBuilder message;
  wire::Code::Builder out = message.initRoot<wire::Chunk>().initCode();
  absl::flat_hash_map<std::string_view, std::uint32_t> indices;
  std::vector<std::string> files;
  auto list = out.initFunctions(functions.size());
  for (unsigned index = 0; const FunctionCode& code : functions) {
    wire::Code::Function::Builder to = list[index++];
    to.setIndex(code.function - binary.functions().data());
    to.setExempt(code.exempt);
    to.setDigest(code.digest);
    std::vector<std::uint32_t> own_files;
    for (const std::string_view file : code.files) {
      const auto [known, added] = indices.try_emplace(file, files.size());
      if (added) files.emplace_back(file);
      own_files.push_back(known->second);
    }
    set_each(to.initFiles(own_files.size()), own_files);
    ColumnWriter operands;
    for (const fingerprint::DataOperand& operand : code.operands) operands.add_change(operand.address);
    to.setOperands(operands.data());
  }
  set_each(out.initFiles(files.size()), files);
  return pack(message);
}

}  // namespace

PackedOutline pack_outline(const GoBinary& binary) {
  const std::vector<FunctionCode> functions = fingerprint::read_function_code(binary);
  PackedOutline outline{.segments_digest = digest_of_segments(binary)};
  pack_image(binary, private_ranges(binary, functions), outline);
  if (outline.image_size > largest_image) {
    throw Error(fmt::format("{} cannot be recorded, as it loads over {} GiB", binary.name(), largest_image >> 30));
  }
  for (std::size_t first = 0; first < functions.size(); first += functions_in_a_chunk) {
    const std::size_t count = std::min(functions_in_a_chunk, functions.size() - first);
    outline.chunks.push_back(pack_code(binary, std::span(functions).subspan(first, count)));
  }
  return outline;
}

Outline::Outline(std::string name, std::uint64_t image_size, std::uint64_t segments_digest)
    : name_(std::move(name)),
      image_size_(image_size),
      segments_digest_(segments_digest),
      image_(memfd_create("outline", MFD_CLOEXEC)) {
  require(image_size <= largest_image, "its executable is too large");
  if (!image_ || ftruncate(image_.get(), static_cast<off_t>(image_size)) != 0) {
    throw system_error("cannot make room for " + name_, "free some memory");
  }
}

void Outline::read(wire::ImagePiece::Reader in) {
  const capnp::Data::Reader piece = in.getBytes();
  require(in.getOffset() <= image_size_ && piece.size() <= image_size_ - in.getOffset(),
          "a piece lies outside its executable");
  if (pwrite(image_.get(), piece.begin(), piece.size(), static_cast<off_t>(in.getOffset())) != std::ssize(piece)) {
    throw system_error("cannot make room for " + name_, "free some memory");
  }
}

void Outline::read(wire::Code::Reader in) {
  const auto grow = [&](std::uint64_t size) {
    require((code_bytes_ += size) <= most_code_bytes, "its executable has too much code");
  };
  const std::size_t first_file = files_.size();
  for (const capnp::Text::Reader file : in.getFiles()) {
    grow(sizeof(std::string) + file.size());
    files_.push_back(read_text(file));
  }
  for (const wire::Code::Function::Reader from : in.getFunctions()) {
    require(indices_.empty() || from.getIndex() > indices_.back(), "its functions are out of order");
    ColumnReader operands(from.getOperands());
    grow(sizeof(FunctionCode) + sizeof(fingerprint::DataOperand) * (operands.most_left() + from.getFiles().size()));
    FunctionCode code{.exempt = from.getExempt(), .digest = from.getDigest()};
    for (const std::uint32_t file : from.getFiles()) {
      code.files.emplace_back(files_[ColumnReader::below(first_file + file, files_.size())]);
    }
    while (operands.most_left() > 0) code.operands.push_back({operands.next_change()});
    functions_.push_back(std::move(code));
    indices_.push_back(from.getIndex());
  }
}

const GoBinary& Outline::binary() {
  if (binary_ == nullptr) binary_ = std::make_unique<GoBinary>(fmt::format("/proc/self/fd/{}", image_.get()), name_);
  return *binary_;
}

CodeMatch Outline::match(std::span<const std::uint8_t> fingerprint) {
  const std::span<const CompiledFunction> table = binary().functions();
  if (!indices_.empty() && indices_.back() >= table.size()) {
    throw binary().image().damaged("its digests are of other functions");
  }
  for (std::size_t index = 0; index < indices_.size(); ++index) functions_[index].function = &table[indices_[index]];
  return match_outline(fingerprint, binary(), functions_, segments_digest_);
}

}  // namespace chanwatch::record
