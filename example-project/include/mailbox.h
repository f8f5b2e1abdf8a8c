#pragma once
#include <hip/hip_runtime.h>

#include <cstdint>

constexpr unsigned kWords = 16;
// As `HANG_UP` in src/signal.rs.
constexpr uint32_t kHangUp = 0xffffffff;

// The flag and the payload are on different cache lines, so nothing but ordering ties them together.
struct Slot {
  alignas(128) uint32_t round;
  alignas(128) uint32_t payload[kWords];
};

struct Outcome {
  uint32_t answered, stale_payloads, timed_out;
};

struct Mailbox {
  Slot request, reply;
  Outcome outcome;
};
