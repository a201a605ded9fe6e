#include "io/npy/header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <bit>
#include <charconv>
#include <set>

#include "io/commit/scratch.hpp"
#include "io/dataset/raw_array.hpp"
#include "io/formats/format_detection.hpp"

namespace gridgemm::detail::io {
namespace {

constexpr std::string_view signature = "\x93NUMPY";

Error damaged() { return bad_input("its .npy header is damaged; save it again with numpy.save"); }

/// Takes Python's literals from the start of a text.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) { skip(0); }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    skip(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw damaged();
  }

  std::string string() {
    const bool quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = quoted ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) throw damaged();
    std::string text(rest_.substr(1, end - 1));
    skip(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  Index extent() {
    Index value = -1;
    skip(std::from_chars(rest_.data(), rest_.data() + rest_.size(), value).ptr - rest_.data());
    if (value < 0) throw damaged();
    accept("L");  // of Python 2
    return value;
  }

  /// Calls `item` for each that stands between the brackets. A comma may follow the last.
  void sequence(std::string_view opening, std::string_view closing, const std::function<void()>& item) {
    expect(opening);
    while (!accept(closing)) {
      item();
      if (!accept(",")) return expect(closing);
    }
  }

 private:
  void skip(std::size_t count) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n", count), rest_.size()));
  }

  std::string_view rest_;
};

NpyHeader parse_dictionary(std::string_view text) {
  NpyHeader header;
  Scanner scanner(text);
  std::set<std::string> keys;
  scanner.sequence("{", "}", [&] {
    const std::string key = scanner.string();
    if (!keys.insert(key).second) throw damaged();
    scanner.expect(":");
    if (key == "descr") {
      if (scanner.accept("[")) {
        throw bad_input(
            "is a structured array; save one field, or convert it with "
            "numpy.lib.recfunctions.structured_to_unstructured");
      }
      header.descr = scanner.string();
    } else if (key == "fortran_order") {
      header.fortran_order = scanner.boolean();
    } else if (key == "shape") {
      scanner.sequence("(", ")", [&] { header.shape.push_back(scanner.extent()); });
    } else {
      throw damaged();
    }
  });
  if (keys.size() != 3 || !scanner.at_end()) throw damaged();
  return header;
}

}  // namespace

bool is_npy_file(const std::filesystem::path& path) { return header_of(path, signature.size()) == signature; }

NpyHeader read_npy_header(int descriptor) {
  struct stat status {};
  check_posix(fstat(descriptor, &status), "examine the file");
  Index offset = std::ssize(signature);
  const auto next = [&](Index bytes) {
    if (offset + bytes > status.st_size)
      throw bad_input("the file is truncated, at {} bytes; write or copy it again", status.st_size);
    std::string text(bytes, '\0');
    RawArray(descriptor, std::exchange(offset, offset + bytes), bytes, 1)
        .read(Runs::range(0, 1), Runs::range(0, bytes), reinterpret_cast<std::byte*>(text.data()), nullptr);
    return text;
  };
  const auto little_endian = [&](Index bytes) {
    Index value = 0;
    for (int shift = 0; const char byte : next(bytes))
      value |= Index{static_cast<unsigned char>(byte)} << std::exchange(shift, shift + 8);
    return value;
  };
  const Index major = little_endian(1);
  const Index minor = little_endian(1);
  if (major < 1 || major > 3 || minor != 0)
    throw bad_input("is in version {}.{} of the .npy format, and gridgemm reads 1.0 to 3.0", major, minor);
  const Index length = little_endian(major == 1 ? 2 : 4);
  if (length > 16 * MiB) throw damaged();
  NpyHeader header = parse_dictionary(next(length));
  header.offset = offset;
  return header;
}

std::string format_npy_header(const Extents& shape, Type type, bool fortran_order) {
  constexpr Index alignment = 64;
  constexpr Index preamble = std::ssize(signature) + 4;  // with the version and the length
  const std::string dictionary = fmt::format(
      "{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({}{}), }}",
      std::endian::native == std::endian::little ? '<' : '>', is_complex(type) ? 'c' : 'f', size_of(type),
      fortran_order ? "True" : "False", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  const Index length = round_up(preamble + std::ssize(dictionary) + 1, alignment) - preamble;
  return std::string(signature) + std::string{'\1', '\0', char(length % 256), char(length / 256)} +
         fmt::format("{:<{}}\n", dictionary, length - 1);
}

}  // namespace gridgemm::detail::io
