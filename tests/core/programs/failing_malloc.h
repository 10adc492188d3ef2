// Makes the library's allocations fail on demand. Only the library's own table of imports is
// changed, so the program's allocations succeed, and a sanitizer still sees every block.
#pragma once

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

namespace failing {

// Allocations are numbered from zero. Those in [first, last] fail.
inline std::atomic<long> next, first{-1}, last{-1}, refused;

inline bool refuses() {
  long number = next++;
  if (number < first || number > last) return false;
  ++refused;
  return true;
}

inline void* malloc(size_t size) { return refuses() ? nullptr : std::malloc(size); }
inline void* calloc(size_t count, size_t size) {
  return refuses() ? nullptr : std::calloc(count, size);
}
inline void* realloc(void* block, size_t size) {
  return refuses() ? nullptr : std::realloc(block, size);
}

inline void* replacement_for(const char* name) {
  if (std::strcmp(name, "malloc") == 0) return reinterpret_cast<void*>(malloc);
  if (std::strcmp(name, "calloc") == 0) return reinterpret_cast<void*>(calloc);
  return std::strcmp(name, "realloc") == 0 ? reinterpret_cast<void*>(realloc) : nullptr;
}

// Returns how many imports it redirected. The library is built with -fno-plt: all are in DT_RELA.
inline int install() {
  const link_map* library = _r_debug.r_map;
  while (!std::strstr(library->l_name, "libtfbuf.so")) library = library->l_next;
  ElfW(Addr) entries[DT_NUM] = {};
  for (const ElfW(Dyn)* entry = library->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < DT_NUM) entries[entry->d_tag] = entry->d_un.d_ptr;
  }
  auto symbols = reinterpret_cast<const ElfW(Sym)*>(entries[DT_SYMTAB]);
  auto names = reinterpret_cast<const char*>(entries[DT_STRTAB]);
  auto imports = reinterpret_cast<const ElfW(Rela)*>(entries[DT_RELA]);
  int redirected = 0;
  for (size_t index = 0; index < entries[DT_RELASZ] / sizeof *imports; ++index) {
    const char* name = names + symbols[ELF64_R_SYM(imports[index].r_info)].st_name;
    void* replacement = replacement_for(name);
    if (replacement == nullptr) continue;
    ElfW(Addr) slot = library->l_addr + imports[index].r_offset, page = getpagesize();
    mprotect(reinterpret_cast<void*>(slot & -page), page, PROT_READ | PROT_WRITE);
    *reinterpret_cast<void**>(slot) = replacement;
    ++redirected;
  }
  return redirected;
}

}  // namespace failing
