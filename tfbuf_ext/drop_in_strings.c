/* TensorFlow's wheel exports some of std::string, so a C++ program that was linked against it asks
 * TensorFlow for those functions. The drop-in answers with those of the program's own libstdc++.
 *
 * Each export has a version that is not the default, so no linker binds a new program to it. Nor
 * does the loader bind the weak reference below to it, as long as `tensorflow` is not the first
 * version in drop_in.map. */
#include <stdio.h>
#include <unistd.h>

typedef void Function(void);

/* Stands for a function that the process lacks, in place of a jump to address 0. */
static void ask_to_link_again(void) {
  fputs(
      "tfbuf: this program takes std::string from TensorFlow, and does not load libstdc++. "
      "Link it again, with `tfbuf config --tensorflow --libs`.\n",
      stderr);
  _exit(127); /* as the loader does for a missing symbol */
}

#define FORWARD(name)                                                                   \
  __attribute__((weak)) Function name;                                                  \
  static Function* find##name(void) { return name != NULL ? name : ask_to_link_again; } \
  __attribute__((ifunc("find" #name))) Function forward##name;                          \
  __asm__(".symver forward" #name ", " #name "@tensorflow");

FORWARD(_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4findEPKcm)
FORWARD(_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4findERKS4_m)
FORWARD(_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE5rfindEPKcm)
FORWARD(_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6substrEmm)
FORWARD(_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE10_M_replaceEmmPKcm)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKc)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKcm)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendERKS4_)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6assignEPKc)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6insertEmPKc)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6insertEmRKS4_)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6insertEmmc)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6resizeEm)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7reserveEm)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_assignERKS4_)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_mutateEmmPKcm)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9push_backEc)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC2EPKcmRKS3_)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC2ERKS4_)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC2IPKcvEET_S8_RKS3_)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED2Ev)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEaSEOS4_)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEaSEPKc)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEpLEPKc)
FORWARD(_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEpLERKS4_)
FORWARD(_ZNSt7__cxx1112basic_stringIwSt11char_traitsIwESaIwEE14_M_replace_auxEmmmw)
FORWARD(_ZNSt7__cxx1112basic_stringIwSt11char_traitsIwESaIwEE9_M_mutateEmmPKwm)
FORWARD(_ZStplIcSt11char_traitsIcESaIcEENSt7__cxx1112basic_stringIT_T0_T1_EEPKS5_RKS8_)
FORWARD(_ZStplIcSt11char_traitsIcESaIcEENSt7__cxx1112basic_stringIT_T0_T1_EERKS8_SA_)
