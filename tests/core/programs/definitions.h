// Serialised FunctionDefs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

using std::string;

inline string varint(uint64_t value) {
  return value < 128 ? string{char(value)} : char(value | 128) + varint(value >> 7);
}
inline string number(int field, int64_t value) { return varint(8 * field) + varint(value); }
inline string field(int number, string content) {
  return varint(8 * number + 2) + varint(content.size()) + content;
}

// `value` is a serialised AttrValue.
inline string attr(string name, string value) { return field(5, field(1, name) + field(2, value)); }

inline string node(string name, string type, std::vector<string> inputs, string attrs = "") {
  string body = field(1, name) + field(2, type);
  for (const string& input : inputs) body += field(3, input);
  return field(3, body + attrs);
}

// From the float x to the float y.
inline string function(string name, string nodes, string result) {
  string dtype = number(3, 1);
  return field(1,
               field(1, name) + field(2, field(1, "x") + dtype) + field(3, field(1, "y") + dtype)) +
         nodes + field(4, field(1, "y") + field(2, result));
}

// y = type(x).
inline string definition(string name, string type, bool is_call = false) {
  return function(name, node("n", type, {"x"}, is_call ? "" : attr("T", number(6, 1))), "n:y:0");
}

// Added to a function, this gives the shape of x.
inline string parameter_shape(std::vector<int64_t> dims) {
  string shape;
  for (int64_t size : dims) shape += field(2, number(1, size));
  string entry = field(1, "_output_shapes") + field(2, field(1, field(7, shape)));
  return field(7, field(2, field(1, entry)));
}
