// A small coverage-guided fuzzer for GCC's -fsanitize-coverage=trace-pc, since libFuzzer needs
// Clang. A run depends only on its seed, its inputs and the build.
#pragma once

#include <sanitizer/common_interface_defs.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <vector>

using Bytes = std::string;
// Returns whether the parser accepted the input.
using Target = bool (*)(const Bytes& input);

constexpr size_t kEdges = 1 << 16;
constexpr size_t kLongestInput = 1 << 13;
constexpr unsigned kHangSeconds = 60;

inline uint8_t hits[kEdges];
inline uint8_t seen[kEdges];  // For each edge, a bit for each power of two of its hits.
inline uint16_t touched[kEdges];
inline size_t touched_count;
inline uintptr_t previous_block;

extern "C" __attribute__((no_sanitize("address", "undefined"))) void __sanitizer_cov_trace_pc() {
  // Relative to our own data, which moves with the code from run to run.
  uintptr_t place = uintptr_t(__builtin_return_address(0)) - uintptr_t(hits);
  uintptr_t block = place * 0x9E3779B97F4A7C15 >> 48;
  uint16_t edge = block ^ previous_block;
  previous_block = block >> 1;
  if (hits[edge] == 0) touched[touched_count++] = edge;
  if (hits[edge] < 128) hits[edge]++;
}

inline bool found_new_coverage() {
  bool found = false;
  while (touched_count > 0) {
    uint16_t edge = touched[--touched_count];
    uint8_t bucket = 1 << (31 - __builtin_clz(hits[edge]));
    found |= !(seen[edge] & bucket);
    seen[edge] |= bucket;
    hits[edge] = 0;
  }
  return found;
}

inline void write_file(const std::string& path, const Bytes& content) {
  unlink(path.c_str());  // Some file systems flush a file that is truncated and rewritten.
  FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) std::abort();
  std::fwrite(content.data(), 1, content.size(), file);
  std::fclose(file);
}

inline Bytes read_file(const std::string& path) {
  FILE* file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) std::abort();
  Bytes content;
  for (int byte; (byte = std::fgetc(file)) != EOF;) content += char(byte);
  std::fclose(file);
  return content;
}

inline Bytes varint(uint64_t value) {
  Bytes bytes;
  for (; value >= 0x80; value >>= 7) bytes += char(value | 0x80);
  return bytes + char(value);
}

inline uint64_t read_varint(const Bytes& bytes, size_t& at) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && at < bytes.size(); shift += 7) {
    value |= uint64_t(bytes[at] & 0x7F) << shift;
    if (!(bytes[at++] & 0x80)) break;
  }
  return value;
}

struct Field {
  uint64_t tag;
  size_t begin, content, end;
};

// None unless all of it is a protobuf.
inline std::vector<Field> fields_of(const Bytes& message) {
  std::vector<Field> fields;
  for (size_t at = 0; at < message.size();) {
    size_t begin = at;
    uint64_t tag = read_varint(message, at), type = tag % 8;
    if (tag < 8 || (type > 2 && type != 5)) return {};
    uint64_t number = type == 0 || type == 2 ? read_varint(message, at) : 0;
    uint64_t size = type == 2 ? number : type == 1 ? 8 : type == 5 ? 4 : 0;
    if (size > message.size() - at) return {};
    fields.push_back({tag, begin, at, at + size});
    at += size;
  }
  return fields;
}

class Mutator {
 public:
  Mutator(uint64_t seed, const std::vector<Bytes>& corpus) : random_(seed), corpus_(corpus) {}

  Bytes next() {
    Bytes input = any_input();
    for (size_t edits = size_t{1} << below(3); edits > 0; --edits) {
      if (below(2) == 0 || !edit_field(input)) edit_bytes(input);
    }
    return input.substr(0, kLongestInput);
  }

 private:
  size_t below(size_t limit) { return limit == 0 ? 0 : random_() % limit; }
  const Bytes& any_input() { return corpus_[below(corpus_.size())]; }

  // Near a power of two, on either side of zero.
  uint64_t edgy_number() {
    uint64_t number = (uint64_t{1} << below(below(2) ? 8 : 64)) + below(3) - 1;
    return below(8) == 0 ? -number : number;
  }

  void edit_bytes(Bytes& input) {
    size_t at = below(input.size());
    const Bytes& other = any_input();
    Bytes piece = other.substr(below(other.size()), 1 + below(32));
    switch (input.empty() ? 0 : below(8)) {
      case 0: input.insert(at, piece); break;
      case 1: input.replace(at, piece.size(), piece); break;
      case 2: input.erase(at, 1 + below(below(8) ? 8 : input.size())); break;
      case 3: input.replace(at, 1, varint(edgy_number())); break;
      case 4: input[at] ^= 1 << below(8); break;
      case 5: input[at] = char(input[at] + below(9) - 4); break;
      case 6: input[at] = char(edgy_number()); break;
      default: input[at] = char(below(256));
    }
  }

  // Keeps the lengths around the edit right, which an edit of the bytes hardly ever does.
  bool edit_field(Bytes& message) {
    std::vector<Field> fields = fields_of(message);
    if (fields.empty()) return false;
    Field field = fields[below(fields.size())];
    Bytes edited = message.substr(field.begin, field.end - field.begin);
    if (below(5) == 0) {
      edited = below(2) ? edited + edited : "";
    } else if (field.tag % 8 == 2) {
      Bytes content = message.substr(field.content, field.end - field.content);
      if (below(10) == 0 || !edit_field(content)) edit_bytes(content);
      edited = varint(field.tag) + varint(content.size()) + content;
    } else if (field.tag % 8 == 0) {
      edited = varint(field.tag) + varint(below(2) ? edgy_number() : below(36));
    } else {
      edited.back() = char(below(256));
    }
    message.replace(field.begin, field.end - field.begin, edited);
    return true;
  }

  std::mt19937_64 random_;
  const std::vector<Bytes>& corpus_;
};

inline const Bytes* current_input;

inline void keep_finding() {
  if (current_input != nullptr) write_file("finding", *current_input);
}

// Tries the corpus and then `runs` mutants. The input that ends the process is left in ./finding.
inline void fuzz(Target target, std::vector<Bytes> corpus, uint64_t seed, long runs) {
  __sanitizer_set_death_callback(keep_finding);
  std::signal(SIGALRM, [](int) { std::abort(); });
  long accepted = 0;
  auto is_interesting = [&](const Bytes& input) {
    current_input = &input;
    previous_block = 0;
    alarm(kHangSeconds);
    accepted += target(input);
    current_input = nullptr;
    return found_new_coverage();
  };
  for (const Bytes& input : corpus) is_interesting(input);
  Mutator mutator(seed, corpus);
  for (long run = 0; run < runs; ++run) {
    Bytes input = mutator.next();
    if (is_interesting(input)) corpus.push_back(input);
  }
  alarm(0);
  long edges = kEdges - std::count(seen, seen + kEdges, 0);
  std::printf("%ld runs, %ld accepted, %zu kept, %ld edges\n", runs, accepted, corpus.size(),
              edges);
}
