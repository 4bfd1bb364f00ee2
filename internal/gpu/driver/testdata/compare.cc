// Compiles only if api.h agrees with cuda.h.
#include <cuda.h>

#include <type_traits>

#include "../api.h"

#define SAME_RESULT(name, value) static_assert(CUDA_##name == value);
#define SAME_CONSTANT(name, value) static_assert(CU_##name == value);
RESULTS(SAME_RESULT)
CONSTANTS(SAME_CONSTANT)

#define SAME_FIELD(ours, real) \
    static_assert(offsetof(rows_copy, ours) == offsetof(CUDA_MEMCPY2D, real) && sizeof(rows_copy{}.ours) == sizeof(CUDA_MEMCPY2D{}.real));
#define SAME_END(end, real) \
    SAME_FIELD(end.x, real##XInBytes) SAME_FIELD(end.y, real##Y) SAME_FIELD(end.kind, real##MemoryType) SAME_FIELD(end.host, real##Host) \
    SAME_FIELD(end.device, real##Device) SAME_FIELD(end.array, real##Array) SAME_FIELD(end.stride, real##Pitch)
SAME_END(from, src)
SAME_END(to, dst)
SAME_FIELD(length, WidthInBytes)
SAME_FIELD(count, Height)

// A word may stand for a handle. Otherwise a type must have the real one's size and class, as must what it points to.
template <class Ours, class Real> constexpr bool alike() {
    using namespace std;
    if constexpr (is_void_v<Ours> || is_void_v<Real>) {
        return is_void_v<Ours> && is_void_v<Real>;
    } else if constexpr (is_pointer_v<Ours>) {
        return is_pointer_v<Real> && alike<remove_pointer_t<Ours>, remove_pointer_t<Real>>();
    } else {
        return sizeof(Ours) == sizeof(Real) && alignof(Ours) == alignof(Real) && is_class_v<Ours> == is_class_v<Real> && !is_floating_point_v<Real>;
    }
}

template <class... Ours, class... Real> constexpr bool same(int (*)(Ours...), CUresult (*)(Real...)) {
    return sizeof(CUresult) == sizeof(int) && (alike<Ours, Real>() && ...);
}

// The header also maps a name with no version to the latest, so each must be its own expansion.
#define TEXT(name) #name
#define SAME_FUNCTION(name, parameters, arguments)                           \
    static_assert(same((int(*) parameters) nullptr, name), #name);           \
    static_assert(sizeof #name == sizeof TEXT(name), #name " has a later version");
FUNCTIONS(SAME_FUNCTION)

#ifdef WITH_A_MISTAKE
SAME_FUNCTION(cuMemAlloc_v2, (word * at, unsigned n), ())
#endif
