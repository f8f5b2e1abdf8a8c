// Coarse-grained memory would be wrong here: it is coherent only between kernels, so the GPU could
// poll its own cached copy of the flag until it gave up. Relaxed ordering would be wrong too: it
// makes the flag visible but not the payload written before it, which could then be last round's.
#include "mailbox.h"

static __device__ uint32_t load_acquire(const uint32_t* flag) {
#ifdef __HIP_PLATFORM_NVIDIA__
  uint32_t value;
  asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
#else
  return __hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
#endif
}

static __device__ void store_release(uint32_t* flag, uint32_t value) {
#ifdef __HIP_PLATFORM_NVIDIA__
  asm volatile("st.release.sys.u32 [%0], %1;" : : "l"(flag), "r"(value) : "memory");
#else
  __hip_atomic_store(flag, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
#endif
}

// The next value of the flag, or `last` if it kept that for `poll_limit` reads.
// Reads are counted because GPUs have no clock in common.
static __device__ uint32_t await_change(const uint32_t* flag, uint32_t last, uint64_t poll_limit) {
  uint32_t seen = last;
  for (uint64_t polls = 0; polls < poll_limit && seen == last; ++polls) seen = load_acquire(flag);
  return seen;
}

// As `request_word` in src/signal.rs.
static __device__ uint32_t request_word(uint32_t round, uint32_t index) { return round * 0x9e3779b1u + index; }

// One thread: checks each request, and replies with its complement.
__global__ void answer_requests(Mailbox* mailbox, uint64_t poll_limit) {
  Outcome outcome = {};
  for (;;) {
    uint32_t round = await_change(&mailbox->request.round, outcome.answered, poll_limit);
    outcome.timed_out = round == outcome.answered;
    if (outcome.timed_out || round == kHangUp) break;

    // Copied first, so that the reads cross the bus together.
    uint32_t words[kWords];
    for (unsigned i = 0; i < kWords; ++i) words[i] = mailbox->request.payload[i];
    bool stale = false;
    for (unsigned i = 0; i < kWords; ++i) {
      stale |= words[i] != request_word(round, i);
      mailbox->reply.payload[i] = ~words[i];
    }
    store_release(&mailbox->reply.round, round);
    outcome.stale_payloads += stale;
    outcome.answered = round;
  }
  mailbox->outcome = outcome;
}

__global__ void do_nothing() {}
