// Claims about types, layout and constants, none of which clang disputes:
//     clang -x cl -target spir64 -cl-std=CL2.0 -fsyntax-only -w claims.cl
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef struct { char a; char b __attribute__((aligned(8))), c; } OneDeclarator;
typedef struct { char a; __attribute__((aligned(8))) char b, c; } BothDeclarators;
typedef int __attribute__((aligned(16))) wide;
typedef int loose __attribute__((aligned(1)));
typedef struct { char a; wide b; } HoldsWide;
typedef struct { char a; loose b; } HoldsLoose;
typedef struct { char a; int b __attribute__((aligned(1))); } NeverLess;
typedef struct __attribute__((packed)) { char a; wide b; short c __attribute__((aligned(2))); } Packed;
typedef struct { char a; int b; } __attribute__((packed)) __attribute__((aligned(2 * 2))) Both;
typedef struct { char a; int b; } NotPacked __attribute__((packed));
typedef struct { char a; long b __attribute__((packed)); } PackedMember;
typedef struct { char a; } __attribute__((aligned)) Bare;
typedef struct { char a; } AlignedName __attribute__((aligned(32)));
typedef struct { char a; _Alignas(long) char b; } Standard;
typedef struct { bool a; global int *p; float3 v; union { char c; struct { short s; long l[3]; }; }; } Mixed;
typedef struct { int n; long rest[]; } Flexible;
#pragma pack(push, 2)
typedef struct { char a; long b; char c __attribute__((aligned(8))); } Two;
#pragma pack(push)
#pragma pack(1)
typedef struct { char a; int b; } One;
#pragma pack(pop)
typedef struct { char a; int b; } TwoAgain;
#pragma pack(pop)
typedef struct { char a; int b; } Natural;

_Static_assert(sizeof(OneDeclarator) == 16 && sizeof(BothDeclarators) == 24, "");
_Static_assert(sizeof(HoldsWide) == 32 && sizeof(HoldsLoose) == 5 && sizeof(NeverLess) == 8, "");
_Static_assert(sizeof(Packed) == 8 && _Alignof(Packed) == 2 && __builtin_offsetof(Packed, b) == 1, "");
_Static_assert(sizeof(Both) == 8 && __builtin_offsetof(Both, b) == 1 && sizeof(NotPacked) == 8, "");
_Static_assert(sizeof(PackedMember) == 9 && sizeof(Bare) == 16 && sizeof(Standard) == 16, "");
_Static_assert(sizeof(AlignedName) == 1 && __alignof__(AlignedName) == 32 && sizeof(Flexible) == 8, "");
_Static_assert(sizeof(Mixed) == 64 && __builtin_offsetof(Mixed, l[2]) == 56, "");
_Static_assert(sizeof(Two) == 12 && sizeof(One) == 5 && sizeof(TwoAgain) == 6 && sizeof(Natural) == 8, "");
_Static_assert(sizeof(Natural[3]) == 24 && sizeof(Natural) - 1 == 7 && sizeof(Natural *) == 8, "");

enum Plain { A, B = 5, C };
enum Signed { D = -1 };
enum Large { E = 0x100000000, F = 1 };
enum __attribute__((packed)) Small { G = 200 };
enum { FALSE, TRUE __attribute__((unused)) };
const typedef int Before;
long typedef After;
typedef float quad __attribute__((ext_vector_type(4)));
typedef short pair __attribute__((vector_size(4)));
constant int count = 3;
constant int sparse[] = {1, [count * 2] = 2, 3};
constant Natural elided[] = {1, 2, 3};
constant float4 splat[] = {1, 2, 3};
constant char text[] = "a\n" "\x41\101", braced[] = {"ab"}, rows[][4] = {"a", "b", 'c'};

_Static_assert(C == 6 && TRUE == 1 && sizeof(enum Large) == 8 && sizeof(enum Small) == 1 && sizeof(pair) == 4, "");
_Static_assert(sizeof sparse == 32 && sizeof elided == 16 && sizeof splat == 48, "");
_Static_assert(sizeof text == 5 && sizeof braced == 3 && sizeof rows == 12, "");
_Static_assert('\n' == 10 && '\377' == -1 && 'ab' == 0x6162 && (int)2.9f == 2 && (0 ?: 4) == 4, "");
_Static_assert(vec_step(float3) == 4 && vec_step(int) == 1 && -7 / 2 == -3 && -1 > 0u && (1 || 1 / 0), "");

__attribute__((overloadable)) char pick(int);
__attribute__((overloadable)) short pick(double);
__attribute__((overloadable)) long pick(float4);
__attribute__((overloadable)) uchar pick(global int *);
__attribute__((overloadable)) ushort pick(const global int *);
__attribute__((overloadable)) ulong pick(int *);
__attribute__((overloadable)) Natural min(Natural, Natural);

void types(uchar c, uint u, half h, float f, float4 v, char4 m, global int *g, const global int *k, Mixed s) {
  const int two = 2;
  int local_array[two * 2];
  Natural (*row)[2], n;
  generic int *anywhere = local_array;
  _Static_assert(sizeof(local_array) == 16 && sizeof(local_array[0]) == 4 && sizeof *row == 16, "");
  _Static_assert(__builtin_types_compatible_p(__typeof__((enum Plain)0 + 0), uint), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__((enum Signed)0 + 0), int), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(E + 0), ulong), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(F), int), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(~c++ + (Before)-1 + (After)(1)), long), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(vec_step(v)), size_t), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(true), bool), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(h + 1L), half), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(c ? c : c), int), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(m ? c : c), uchar4), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(m << 1), char4), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(!v), int4), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(v && f), int4), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__((float4)f), quad), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__((quad)(1, v.xy, 2).lo), float2), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(s.v.hi), float2), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(g - k), long), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(c ? g : k), const global int *), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(&k[1]), const global int *), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(sparse + 1), constant int *), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(({ u; c; })), uchar), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(__extension__ c), uchar), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(__builtin_astype(m, uint)), uint), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(__builtin_convertvector(m, quad)), quad), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(pick(c)), char), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(pick(f)), short), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__((pick)(v)), long), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(pick(g)), uchar), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(pick(k)), ushort), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(pick(local_array)), ulong), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(min(n, n)), Natural), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(fmax(f, 1)), float), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(atomic_add((global uint *)g, 1)), uint), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(pow(v, 2)), float4), "");
  _Static_assert(__builtin_types_compatible_p(__typeof__(vload2(0, k)), int2), "");
  switch (u) {
  case two:
  case 3 ... 5:
    __asm__ volatile("" : "=r"(u) : "r"(g[0, 1]) : "memory");
  }
}

kernel_exec(64, float4) void hinted(void) {}
