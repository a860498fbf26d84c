// The general family: any mix of tile operations, accesses and control flow. It keeps to what the semantics fix. Sums
// take small whole numbers, stores hit no address twice, and programs share only inputs, atomics and locked data.
#pragma once

#include "fuzz/engine/draft.hpp"

namespace tw::fuzz {

class General {
 public:
  explicit General(Draft& draft) : draft_(draft), choices_(draft.choices) {}

  void write();

 private:
  struct Variable {
    std::string name;
    DType type = i32;
    Shape shape;
    int key = 0;  ///< Choosing by key, not position, keeps a choice when shrinking removes other variables.
  };

  /// An integer expression whose range is known.
  struct Index {
    std::string text;
    Range range;
  };

  /// Addresses of some shape. Only those under the mask are valid.
  struct Place {
    std::string start;  ///< How `pointers` begins.
    std::string pointers;
    std::string mask;  ///< Empty for none.
    Range offsets;
  };

  // statements.cpp
  void scope(int least, int most, const std::function<void()>& first = {});
  void statement();
  void assignment();
  void store(const Variable& value, const Pointer& target);
  void approximate_store();
  void atomic();
  void locked_update();
  void branch();
  void loop();
  void loop_body(const Index& counter, const std::function<void()>& first = {});
  void pointer_loop();
  void jump();

  // expressions.cpp
  DType any_type();
  DType integer_type();
  Shape any_shape(int least_rank = 0);
  const Variable* any_variable();
  Variable declare(DType type, const Shape& shape, const std::string& initializer);
  /// An expression of exactly that type and shape, which needs no parentheses as an operand of a binary operator.
  std::string value(DType type, const Shape& shape);
  /// Of a shape that broadcasts to `shape`.
  std::string loose_value(DType type, const Shape& shape);
  std::string whole(DType type, const Shape& shape);
  /// A new variable that holds `value`, or `whole` if the type is a float and `is_summed`.
  std::string named(DType type, const Shape& shape, bool is_summed = false);
  std::string production(DType type, const Shape& shape);
  std::string literal(DType type);
  std::string adapted(const Variable& variable, DType type, const Shape& shape);
  std::string arithmetic(DType type, const Shape& shape);
  std::string function(DType type, const Shape& shape);
  std::string conversion(DType type, const Shape& shape);
  std::string selection(DType type, const Shape& shape);
  std::string rearrangement(DType type, const Shape& shape);
  std::string reduction(DType type, const Shape& shape);
  std::string scan(DType type, const Shape& shape);
  std::string gather(DType type, const Shape& shape);
  std::string dot(DType type, const Shape& shape);

  // operations.cpp
  std::string operation(DType type, const Shape& shape);
  std::string sorting(DType type, const Shape& shape);
  std::string combination(DType type, const Shape& shape);
  std::string search(DType type, const Shape& shape);
  std::string scrambling(DType type, const Shape& shape);
  void message();

  // places.cpp
  int skew();
  /// A buffer that only this program touches: a new one, an old one, or an old one by a new name.
  Pointer private_buffer(DType type);
  Index scalar_index();
  Index coordinate(int extent, bool is_injective, std::string& mask, const std::string& subscript);
  Place place(const Pointer& pointer, const Shape& shape, bool is_injective);
  std::string load(DType type, const Shape& shape, Contents contents);

  Draft& draft_;
  Choices& choices_;
  int max_elements_ = 4096;
  std::vector<int> extents_;
  std::vector<Variable> variables_;
  std::vector<Index> indices_;
  std::vector<Pointer> private_buffers_;
  int expression_depth_ = 0;
  int nesting_ = 0;
  int loops_ = 0;
};

}  // namespace tw::fuzz
