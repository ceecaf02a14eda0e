// Makes ap_int about four times as fast under g++, without changing any result. Include it first.
//
// Every ap_int operation calls clearUnusedBits(), which ap_private.h declares only as a volatile
// member, so no value can stay in a register. These macros add an equivalent non-volatile overload
// to that declaration, `clearUnusedBits(void)`, and leave the calls, `clearUnusedBits()`, unchanged.
#define clearUnusedBits(parameters) SF_CLEAR_UNUSED_BITS_##parameters
#define SF_CLEAR_UNUSED_BITS_ clearUnusedBits()
#define SF_CLEAR_UNUSED_BITS_void                                                 \
  clearUnusedBits() {                                                             \
    constexpr int kUnusedBits = (64 - _AP_W % 64) % 64;                           \
    uint64_t const shifted = uint64_t(get_pVal(_AP_N - 1)) << kUnusedBits;        \
    get_pVal(_AP_N - 1) = _AP_S ? uint64_t(int64_t(shifted) >> kUnusedBits)       \
                                : shifted >> kUnusedBits;                         \
  }                                                                               \
  inline void clearUnusedBits()
