#include "files/same_dataset.hpp"

#include <filesystem>

#include "driver/gram.hpp"
#include "io/input.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail {

bool same_entry(const Communicator& comm, const std::string& one, const std::string& other) {
  const auto same = [&] {
    const io::MatrixName x = io::split_name(one);
    const io::MatrixName y = io::split_name(other);
    std::error_code gone;
    return x.dataset == y.dataset && std::filesystem::equivalent(x.file, y.file, gone);
  };
  return comm.max(Index{comm.rank() == 0 && same()}) == 1;
}

bool is_gram_of_files(const Communicator& comm, const Product& product) {
  const auto* a = dynamic_cast<const InputMatrix*>(product.a.store().get());
  const auto* b = dynamic_cast<const InputMatrix*>(product.b.store().get());
  return a != nullptr && b != nullptr && product.a.order() != product.b.order() && could_be_gram(product) &&
         same_entry(comm, a->home(), b->home());
}

}  // namespace gridgemm::detail
