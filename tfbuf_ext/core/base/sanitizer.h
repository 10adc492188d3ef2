/* Caches and arenas would hide bad accesses from AddressSanitizer, so they ask about it here. */
#ifndef TFBUF_CORE_SANITIZER_H_
#define TFBUF_CORE_SANITIZER_H_

#if defined(__SANITIZE_ADDRESS__)
#define UNDER_ASAN 1
#elif defined(__has_feature)
#define UNDER_ASAN __has_feature(address_sanitizer)
#else
#define UNDER_ASAN 0
#endif

#endif
