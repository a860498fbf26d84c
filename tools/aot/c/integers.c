/* The integer operations of tile IR, for the addresses, extents and strides of tensor maps. A type is its width in
 * bits, negated if it is signed. Values are extended to 64 bits by their own signedness. */
enum tw_operation {
  TW_add,
  TW_sub,
  TW_mul,
  TW_div,
  TW_rem,
  TW_neg,
  TW_abs,
  TW_min,
  TW_max,
  TW_and,
  TW_or,
  TW_xor,
  TW_not,
  TW_shl,
  TW_shr,
  TW_mul_hi,
  TW_popcount,
  TW_clz,
  TW_eq,
  TW_ne,
  TW_lt,
  TW_le,
  TW_gt,
  TW_ge,
  TW_select,
  TW_cast,
  TW_bitcast
};

TW_HELPER uint64_t tw_compute(enum tw_operation operation, int type, uint64_t a, uint64_t b, uint64_t c) {
  __extension__ typedef __int128 wide;
  __extension__ typedef unsigned __int128 product;
  const unsigned width = (unsigned)abs(type);
  const wide x = type < 0 ? (wide)(int64_t)a : (wide)a, y = type < 0 ? (wide)(int64_t)b : (wide)b;
  const uint64_t at_top = a << (64 - width);
  switch (operation) {
    case TW_add: return a + b;
    case TW_sub: return a - b;
    case TW_mul: return a * b;
    case TW_div: return y == 0 ? 0 : (uint64_t)(x / y);
    case TW_rem: return y == 0 ? 0 : (uint64_t)(x % y);
    case TW_neg: return -a;
    case TW_abs: return x < 0 ? -a : a;
    case TW_min: return x < y ? a : b;
    case TW_max: return x < y ? b : a;
    case TW_and: return a & b;
    case TW_or: return a | b;
    case TW_xor: return a ^ b;
    case TW_not: return ~a;
    case TW_shl: return b < width ? a << b : 0;
    case TW_shr: return (uint64_t)(x >> (b < width ? b : 64));
    case TW_mul_hi: return (uint64_t)((product)x * (product)y >> width);
    case TW_popcount: return (uint64_t)__builtin_popcountll(at_top);
    case TW_clz: return at_top == 0 ? width : (uint64_t)__builtin_clzll(at_top);
    case TW_eq: return x == y;
    case TW_ne: return x != y;
    case TW_lt: return x < y;
    case TW_le: return x <= y;
    case TW_gt: return x > y;
    case TW_ge: return x >= y;
    case TW_select: return a != 0 ? b : c;
    case TW_cast:
    case TW_bitcast: break;
  }
  return a;
}

TW_HELPER uint64_t tw_apply(enum tw_operation operation, int operand, int result, uint64_t a, uint64_t b, uint64_t c) {
  if (operation == TW_cast && result == 1) return a != 0;
  const int spare = 64 - abs(result);
  const uint64_t at_top = tw_compute(operation, operand, a, b, c) << spare;
  return result < 0 ? (uint64_t)((int64_t)at_top >> spare) : at_top >> spare;
}
