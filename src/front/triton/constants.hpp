// Python's own operators, on values that are known at compile time.
#pragma once

#include "front/triton/object.hpp"

namespace tw::triton {

Object fold(Heap& heap, Operator op, const Object& operand);
Object fold(Heap& heap, Operator op, const Object& left, const Object& right);

/// Whether a file can change it in place.
bool is_mutable(const Object& object);
bool is_true(Heap& heap, const Object& object);
bool are_equal(Heap& heap, const Object& a, const Object& b);
/// Whether no code could tell the two apart.
bool are_same(Heap& heap, const Object& a, const Object& b);
std::optional<int> index_of(Heap& heap, const Objects& items, const Object& wanted);

/// An integer constant. A variable that was assigned one counts, although its type is a run-time one.
std::optional<Integer> known_integer(const Object& object);
Integer integer_of(Heap& heap, const Object& object, std::string_view what);

/// What a `for` would visit.
Objects iterate(Heap& heap, const Object& object);
/// The same where their order does not matter, so also of a set.
Objects members(Heap& heap, const Object& object);

/// `container[index]`, where the index may be a slice.
Object item_of(Heap& heap, const Object& container, const Object& index);

/// The position in a sequence that an index means.
int position_in(Heap& heap, std::size_t size, const Object& index);

/// Says that a Path or an Unknown has no value here, and how to give it one.
[[noreturn]] void refuse_unknown(Heap& heap, const Object& path);

}  // namespace tw::triton
