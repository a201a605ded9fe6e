#include "io/npy/npy_source.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <bit>

#include "io/commit/scratch.hpp"
#include "io/dataset/raw_array.hpp"
#include "io/npy/header.hpp"

namespace gridgemm::detail::io {
namespace {

/// A long double is this machine's, as it is to NumPy.
std::optional<Number> floating(int bytes) {
  if (bytes == 2) return Number{2, false, true, {0, 10}, {10, 5}, 15, 15, true};
  if (bytes == 4 || bytes == 8) return Number::ieee(bytes == 8);
  if (bytes == sizeof(long double)) return Number::of(H5T_NATIVE_LDOUBLE);
  return std::nullopt;
}

/// Of one real number, or of one part of a complex one. `code` is such as "f8".
std::optional<Number> number_of(const std::string& code) {
  for (const int bytes : {1, 2, 4, 8, 16}) {
    const auto is = [&](char kind, int size) { return code == kind + std::to_string(size); };
    if (is('f', bytes) || is('c', 2 * bytes)) return floating(bytes);
    if (is('i', bytes) || is('u', bytes) || (is('b', bytes) && bytes == 1))
      return Number{.bytes = bytes, .is_signed = code[0] == 'i', .mantissa{0, 8 * bytes}};
  }
  return std::nullopt;
}

Element element_of(const std::string& descr, bool may_narrow) {
  const std::string code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  std::optional<Number> number = number_of(code);
  if (!number) {
    const auto is_of = [&](const char* kinds) { return code.find_first_of(kinds) == 0; };
    throw bad_input("holds {} (dtype {:.40}); save a plain array of numbers, as astype(float) makes",
                    is_of("O")     ? "pickled Python objects"
                    : is_of("SUa") ? "text"
                    : is_of("Mm")  ? "dates or durations"
                                   : "values of an unknown type",
                    descr);
  }
  number->swapped = number->bytes > 1 && descr[0] == (std::endian::native == std::endian::little ? '>' : '<');
  return plain_element(*number, code[0] == 'c', code[0] == 'b', may_narrow);
}

}  // namespace

NpySource::NpySource(const fs::path& path, const std::string& dataset, const Reading& reading)
    : descriptor_(open_descriptor(path, O_RDONLY)),
      watch_(fs::absolute(path), descriptor_.get()),
      home_(fs::weakly_canonical(path).string() + ":"),
      readers_(reading.readers) {
  if (!dataset.empty())
    throw bad_input("is a .npy file, whose one array has no name; leave out :{}", dataset.substr(1));
  NpyHeader header = read_npy_header(descriptor_.get());
  const bool by_columns = header.fortran_order && header.shape.size() > 1;
  if (by_columns) std::ranges::reverse(header.shape);
  Description matrix{fold_checked({header.shape.begin(), header.shape.end()}),
                     element_of(header.descr, reading.may_narrow), Storage::indirect};
  matrix.raw_files = {watch_};
  offset_ = header.offset;
  element_bytes_ = matrix.element.bytes;

  struct stat status {};
  check_posix(fstat(descriptor_.get(), &status), "examine the file");
  if (const Index bytes = offset_ + matrix.rows * matrix.cols * element_bytes_; status.st_size < bytes)
    throw bad_input("the file is truncated, at {} of {} bytes; write or copy it again", status.st_size,
                    bytes);
  const Origin origin{by_columns ? Order::column_major : Order::row_major, "NumPy", matrix.element.name};
  array_ = {nullptr, "", std::move(matrix), header.shape, origin};
}

void NpySource::read(Index width, const Runs& rows, const Runs& cols, std::byte* dense) const {
  try {
    RawArray(descriptor_.get(), offset_, width, element_bytes_).read(rows, cols, dense, readers_.get());
  } catch (const Error&) {
    watch_.expect_unchanged();  // which would be the real cause
    throw;
  }
  watch_.expect_unchanged();
}

}  // namespace gridgemm::detail::io
