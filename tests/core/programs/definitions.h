// Serialised FunctionDefs of one node.
#pragma once

#include <string>

using std::string;

inline string field(int number, string content) {  // of under 128 bytes
  return string{char(8 * number + 2), char(content.size())} + content;
}

// y = type(x), on floats.
inline string definition(string name, string type, bool is_call = false) {
  string dtype = "\x18\x01", attr = field(5, field(1, "T") + field(2, "\x30\x01"));
  return field(1, field(1, name) + field(2, field(1, "x") + dtype) +
                      field(3, field(1, "y") + dtype)) +
         field(3, field(1, "n") + field(2, type) + field(3, "x") + (is_call ? "" : attr)) +
         field(4, field(1, "y") + field(2, "n:y:0"));
}
