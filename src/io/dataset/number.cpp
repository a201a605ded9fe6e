#include "io/dataset/number.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace gridgemm::detail::io {
namespace {

__extension__ using Bits128 = unsigned __int128;

constexpr bool little_endian = std::endian::native == std::endian::little;
static_assert(std::numeric_limits<long double>::digits >= 64);

/// The powers of two of the highest and the lowest digit that any value has.
int highest_power(const Number& number) {
  return number.integer() ? number.bits() - 1 : (1 << number.exponent.bits) - 2 - number.bias;
}
int lowest_power(const Number& number) { return number.integer() ? 0 : 2 - number.bias - number.digits(); }

template <class Bits>
Bits load(const Number& number, const std::byte* at) {
  const bool lowest_first = little_endian != number.swapped;
  Bits bits = 0;
  for (int i = 0; i < number.bytes; ++i) bits = bits << 8 | Bits(at[lowest_first ? number.bytes - 1 - i : i]);
  return bits;
}

template <class Bits>
Bits ones(int count) {
  return count == 0 ? 0 : ~Bits{0} >> (8 * int{sizeof(Bits)} - count);
}

/// digits * 2^power. Either half of the power is that of a normal double.
double scaled(std::uint64_t digits, int power) {
  const auto two_to = [](int half) { return std::bit_cast<double>(std::uint64_t(half + 1023) << 52); };
  return double(std::int64_t(digits)) * two_to(power / 2) * two_to(power - power / 2);
}

long double scaled(Bits128 digits, int power) {
  const int excess = int(std::bit_width(std::uint64_t(digits >> 64)));
  const std::uint64_t kept = std::uint64_t(digits >> excess) | ((digits & ones<Bits128>(excess)) != 0);
  const long double value = std::ldexp(static_cast<long double>(kept), power + excess);
  return value == 0 && kept != 0 ? std::numeric_limits<long double>::denorm_min() : value;
}

template <class Wide, class Bits>
Wide value_of(const Number& number, Bits bits) {
  const auto field = [&](Number::Field part) { return bits >> part.start & ones<Bits>(part.bits); };
  Bits digits = field(number.mantissa);
  if (number.integer()) {
    const bool negative = number.is_signed && digits >> (number.mantissa.bits - 1) != 0;
    return negative ? -scaled(-digits & ones<Bits>(number.mantissa.bits), 0) : scaled(digits, 0);
  }
  const Wide sign = 1 - 2 * int(bits >> number.sign_bit & 1);
  const int exponent = int(field(number.exponent));
  const int fraction_bits = number.digits() - 1;
  if (exponent == (1 << number.exponent.bits) - 1) {
    using Limits = std::numeric_limits<Wide>;
    return (digits & ones<Bits>(fraction_bits)) == 0 ? sign * Limits::infinity() : Limits::quiet_NaN();
  }
  digits |= Bits(number.implied_one && exponent != 0) << fraction_bits;
  return sign * scaled(digits, std::max(exponent, 1) - number.bias - fraction_bits);
}

/// Decodes them if they are of the type `Plain`, in either byte order.
template <class Plain, class Wide>
bool decode_plain(const Number& number, const std::byte* first, Index stride, std::span<Wide> values) {
  Number plain{.bytes = sizeof(Plain), .is_signed = std::is_signed_v<Plain>, .mantissa{0, 8 * sizeof(Plain)}};
  if (std::is_floating_point_v<Plain>) plain = Number::ieee(sizeof(Plain) == 8);
  plain.swapped = number.swapped;
  if (number != plain) return false;
  for (Index i = 0; i < std::ssize(values); ++i) {
    std::array<std::byte, sizeof(Plain)> bytes{};
    std::memcpy(bytes.data(), first + i * stride, sizeof bytes);
    if (plain.swapped) std::ranges::reverse(bytes);
    values[i] = Wide(std::bit_cast<Plain>(bytes));
  }
  return true;
}

template <class... Plain>
bool decode_any(const Number& number, const std::byte* first, Index stride, auto values) {
  return (decode_plain<Plain>(number, first, stride, values) || ...);
}

}  // namespace

Number Number::of(hid_t type) {
  const auto small = [](std::size_t value) { return int(std::min<std::size_t>(value, 1 << 20)); };
  const H5T_class_t kind = check(H5Tget_class(type));
  const H5T_order_t order = check(H5Tget_order(type));
  Number number{.bytes = small(H5Tget_size(type))};
  number.swapped = number.bytes > 1 && (order == H5T_ORDER_LE) != little_endian;
  bool known = number.bytes <= int{sizeof(Bits128)} && (order == H5T_ORDER_LE || order == H5T_ORDER_BE);
  if (kind == H5T_FLOAT) {
    std::array<std::size_t, 5> at{};
    check(H5Tget_fields(type, at.data(), &at[1], &at[2], &at[3], &at[4]));
    const H5T_norm_t norm = check(H5Tget_norm(type));
    number.sign_bit = small(at[0]);
    number.exponent = {small(at[1]), small(at[2])};
    number.mantissa = {small(at[3]), small(at[4])};
    number.bias = small(H5Tget_ebias(type));
    number.implied_one = norm == H5T_NORM_IMPLIED;
    // The 8-bit formats disagree on which patterns are infinite, and a file does not say.
    known = known && norm != H5T_NORM_MSBSET && number.bytes > 1 && number.exponent.bits > 1 &&
            number.exponent.bits <= 15 && highest_power(number) <= 16383 && number.bias <= 16383;
  } else {
    number.is_signed = kind == H5T_INTEGER && check(H5Tget_sign(type)) == H5T_SGN_2;
    number.mantissa = {check(H5Tget_offset(type)), small(H5Tget_precision(type))};
  }
  for (const Field field : {number.mantissa, number.exponent, Field{number.sign_bit, 1}})
    known = known && field.start + field.bits <= 8 * number.bytes;
  if (!known || number.mantissa.bits == 0 || number.bits() > 8 * number.bytes) {
    throw bad_input("holds {}-bit {} of an unusual format; save them in a standard one", 8 * number.bytes,
                    kind == H5T_FLOAT ? "floats" : "integers");
  }
  return number;
}

Number Number::ieee(bool wide) {
  if (wide) return {8, false, true, {0, 52}, {52, 11}, 63, 1023, true};
  return {4, false, true, {0, 23}, {23, 8}, 31, 127, true};
}

Number Number::bfloat16() { return {2, false, true, {0, 7}, {7, 8}, 15, 127, true}; }

int Number::bits() const { return integer() ? mantissa.bits : 1 + exponent.bits + mantissa.bits; }

int Number::digits() const { return integer() ? mantissa.bits - is_signed : mantissa.bits + implied_one; }

bool Number::holds(const Number& other) const {
  if ((integer() && !other.integer()) || (other.is_signed && !is_signed)) return false;
  return digits() >= other.digits() && highest_power(*this) >= highest_power(other) &&
         lowest_power(*this) <= lowest_power(other);
}

std::string Number::name() const {
  if (integer()) return fmt::format("{}{}", is_signed ? "i" : "u", bits());
  return fmt::format("{}{}", bits() == 16 && exponent.bits == 8 ? "bf" : "f", bits());
}

template <class Wide>
void Number::decode(const std::byte* first, Index stride, std::span<Wide> values) const {
  using namespace std;
  if (decode_any<double, float, int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t, uint8_t>(
          *this, first, stride, values)) {
    return;
  }
  const Number number = *this;  // which the values cannot alias
  const bool short_path = bytes <= 8 && ieee(true).holds(number);
  for (Index i = 0; i < ssize(values); ++i) {
    const byte* const at = first + i * stride;
    values[i] = short_path ? value_of<double>(number, load<uint64_t>(number, at))
                           : Wide(value_of<long double>(number, load<Bits128>(number, at)));
  }
}

template void Number::decode(const std::byte*, Index, std::span<double>) const;
template void Number::decode(const std::byte*, Index, std::span<long double>) const;

}  // namespace gridgemm::detail::io
