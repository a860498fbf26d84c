#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TW_HELPER static inline __attribute__((unused))

static __thread char tw_message[512];
static pthread_mutex_t tw_mutex = PTHREAD_MUTEX_INITIALIZER;

__attribute__((format(printf, 2, 3))) static int tw_fail(int status, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(tw_message, sizeof tw_message, format, values);
  va_end(values);
  return status;
}

/* Points a function pointer at a symbol, and tells whether there is one. */
static bool tw_resolve(void* library, const char* symbol, void* function) {
  void* address = dlsym(library, symbol);
  memcpy(function, &address, sizeof address);
  return address != NULL;
}

TW_HELPER uint64_t tw_bits_of_float(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

TW_HELPER uint64_t tw_bits_of_double(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

TW_HELPER bool tw_is_text(const char* given, const char* text) { return given != NULL && strcmp(given, text) == 0; }

/* One specialization. */
struct tw_code;
static const struct tw_code* tw_code_at(int number);
