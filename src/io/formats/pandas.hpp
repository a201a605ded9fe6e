#pragma once

#include "io/formats/producer.hpp"

// What pandas's to_hdf() writes. A key is a group with the attribute pandas_type. In the fixed format it
// holds the labels, and a block of values for each dtype.

namespace gridgemm::detail::io {

bool is_pandas(const Object& object);

/// Whether it is a frame, in any format.
bool is_pandas_frame(const Object& object);

/// Whether it is the values of a series, or a block of a frame's.
bool is_pandas_block(const Object& object);

/// Of a key or a block. Bad input says why it is not one array of numbers.
Variable from_pandas(Links& links, const ObjectPtr& object);

/// The groups of other keys inside a key, such as "b" for "a/b" inside "a".
std::vector<std::string> nested_keys(const Object& key);

}  // namespace gridgemm::detail::io
