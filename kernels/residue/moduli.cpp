#include "kernels/residue/moduli.hpp"

#include <bit>
#include <cmath>
#include <span>
#include <vector>

namespace gridgemm::detail::kernels {
namespace {

// Results that users have kept depend on these lists: never change them.
constexpr std::array<u32, most_moduli(false)> real_moduli{256, 255, 253, 251, 247, 241, 239, 233, 229, 227,
                                                          223, 217, 211, 199, 197, 193, 191, 181, 179, 173};
constexpr std::array<u32, most_moduli(true)> complex_moduli{
    241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149, 137, 113, 109, 101, 97, 89, 73, 61, 53, 37};

using Limbs = RebuildTable::Limbs;

Limbs times(Limbs number, u32 factor) {
  u64 carry = 0;
  for (u32& limb : number) {
    carry += u64{limb} * factor;
    limb = u32(carry);
    carry >>= 32;
  }
  return number;
}

/// The least x that solves an equation which has a solution.
template <class Equation>
u32 solve(Equation holds) {
  u32 x = 0;
  while (!holds(x)) ++x;
  return x;
}

/// For the plane that holds re + root * im.
SplitTable::Plane split_plane(u32 modulus, u32 root, int words) {
  constexpr u32 two_to_23 = 1U << 23;
  const u32 multiple = u32(SplitTable::magic) / modulus / 256 * 256;
  auto inverse = float(1.0 / modulus);
  if (double(inverse) * modulus < 1) inverse = std::nextafter(inverse, 1.0F);
  SplitTable::Plane plane{.start = same_bits<u32>(float(two_to_23)) + modulus - two_to_23 % modulus,
                          .modulus = float(modulus),
                          .inverse = inverse,
                          .rounder = SplitTable::magic + float(multiple)};
  for (const int part : {0, 1}) {
    u32 place = part == 0 ? 1 : root;
    for (int byte = 0; byte < 4 * words; ++byte, place = place * 256 % modulus) {
      plane.places.at(part).at(byte / 4) |= place << 8 * (byte % 4);
      if (byte + 1 == 4 * words) plane.start += modulus - place * 128 % modulus;
    }
  }
  return plane;
}

/// A plane holds re + root * im.
struct Plane {
  u32 modulus;
  u32 root;
};

/// For one plane or two.
RebuildTable::Pair rebuild_pair(std::span<const u32> moduli, std::span<const Plane> planes, bool complex) {
  const u32 own = complex || planes.size() == 1 ? planes[0].modulus : planes[0].modulus * planes[1].modulus;
  const int shift = std::max(RebuildTable::fraction_bits + 2 - int(std::bit_width(own)), 0);
  RebuildTable::Pair pair{.weight = {1},
                          .inverse = u32((u64{1} << (32 + RebuildTable::fraction_bits - shift)) / own),
                          .shift = shift};
  u64 others = 1;  // the weight, modulo `own`
  for (const u32 modulus : moduli) {
    if (own % modulus == 0) continue;
    pair.weight = times(pair.weight, modulus);
    others = others * modulus % own;
  }
  // factor * weight is 1 / divisor modulo the plane's modulus, and 0 modulo all others.
  for (std::size_t i = 0; i < planes.size(); ++i) {
    const Plane& plane = planes[i];
    const u32 partner = own / plane.modulus;
    const auto factor = [&](u32 divisor) {
      return partner * solve([&](u32 x) { return others * x * partner * divisor % plane.modulus == 1; })
             << 16 * i;
    };
    pair.factors[0] |= factor(complex ? 2 : 1);
    if (complex) pair.factors[1] |= factor(2 * plane.root);
  }
  return pair;
}

Moduli make_tables(std::span<const u32> moduli, bool complex) {
  Moduli tables{};
  double product = 1;
  tables.rebuild.product = {1};
  for (const u32 modulus : moduli) {
    product *= modulus;
    tables.rebuild.product = times(tables.rebuild.product, modulus);
  }
  // By Cauchy and Schwarz an entry is then within product / 2, by more than the error in counting its
  // multiples.
  tables.largest_norm = std::sqrt(product / 2) * (1 - 0x1p-10);
  // One operand may reach twice that if the other leaves it room, and Strassen's identities add two elements.
  tables.split.words = tables.largest_norm < 0x1p28 ? 1 : tables.largest_norm < 0x1p60 ? 2 : 3;
  tables.rebuild.limbs = product < 0x1p64 ? 2 : product < 0x1p128 ? 4 : 5;

  std::vector<Plane> planes;
  for (const u32 modulus : moduli) {
    const u32 root = complex ? solve([&](u32 x) { return x * x % modulus == modulus - 1; }) : 0;
    planes.push_back({modulus, root});
    if (complex) planes.push_back({modulus, modulus - root});
  }
  for (std::size_t p = 0; p < planes.size(); ++p) {
    const u32 modulus = planes[p].modulus;
    tables.moduli.of.at(p) = {modulus, u32((u64{1} << 32) / modulus), ((1U << 30) / modulus + 16) * modulus};
    tables.split.of.at(p) = split_plane(modulus, planes[p].root, tables.split.words);
    const auto pair = std::span(planes).subspan(p, std::min<std::size_t>(planes.size() - p, 2));
    if (p % 2 == 0) tables.rebuild.of.at(p / 2) = rebuild_pair(moduli, pair, complex);
  }
  tables.moduli.planes = tables.split.planes = tables.rebuild.planes = int(planes.size());
  return tables;
}

std::vector<Moduli> all_tables(std::span<const u32> moduli, bool complex) {
  std::vector<Moduli> tables;
  for (std::size_t count = 1; count <= moduli.size(); ++count)
    tables.push_back(make_tables(moduli.first(count), complex));
  return tables;
}

}  // namespace

const Moduli& first_moduli(bool complex, int count) {
  static const std::array tables{all_tables(real_moduli, false), all_tables(complex_moduli, true)};
  return tables.at(complex ? 1 : 0).at(count - 1);
}

}  // namespace gridgemm::detail::kernels
