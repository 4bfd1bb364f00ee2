/* Every predefined operation on every type that has it, and the program's own. The values are small
 * whole numbers, so no result depends on rounding. */
#include <complex.h>
#include <stdbool.h>

#include "../check.h"

enum { COUNT = 40 };

static const MPI_Op on_integers[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};
static const MPI_Op on_pairs[] = {MPI_MINLOC, MPI_MAXLOC};

/* Tries n operations, first here and then over all ranks. draw sets the item x, and value is made of it. */
#define TRY(ctype, type, ops, n, draw, value)                                    \
    for (int op = 0; op < n; op++) {                                             \
        ctype items[3][COUNT];                                                   \
        uint64_t seed = rank * 10 + op;                                          \
        for (int i = 0; i < 3 * COUNT; i++) {                                    \
            ctype x;                                                             \
            int a = below(&seed, 5) - 2, b = below(&seed, 3);                    \
            (void)b, draw;                                                       \
            items[i / COUNT][i % COUNT] = x;                                     \
        }                                                                        \
        MPI_Reduce_local(items[0], items[1], COUNT, type, (ops)[op]);            \
        MPI_Allreduce(items[1], items[2], COUNT, type, (ops)[op], WORLD);        \
        printf("%s %d:", #type, op);                                             \
        for (int i = 0; i < COUNT; i++) {                                        \
            ctype x = items[2][i];                                               \
            printf(" %.0Lf", (long double)(value) + 0);                          \
        }                                                                        \
        printf("\n");                                                            \
    }

#define INTEGER(ctype, type) TRY(ctype, type, on_integers, 10, x = a, x)
#define REAL(ctype, type) TRY(ctype, type, on_integers, 4, x = a, x)
#define COMPLEX(ctype, type) TRY(ctype, type, on_integers, 2, x = a / 2 + b / 2 * I, creall(x) * 1000 + cimagl(x))
#define PAIR(ctype, type)                      \
    typedef struct { ctype value; int index; } type##_pair; \
    TRY(type##_pair, type, on_pairs, 2, (x.value = a, x.index = b + 3 * (rank % 3)), x.value * 100 + x.index)

static void predefined(void) {
    INTEGER(signed char, MPI_SIGNED_CHAR) INTEGER(short, MPI_SHORT) INTEGER(int, MPI_INT) INTEGER(long, MPI_LONG)
    INTEGER(uint8_t, MPI_UINT8_T) INTEGER(unsigned short, MPI_UNSIGNED_SHORT) INTEGER(uint32_t, MPI_UINT32_T)
    INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG)
    REAL(float, MPI_FLOAT) REAL(double, MPI_DOUBLE) REAL(long double, MPI_LONG_DOUBLE) REAL(MPI_Aint, MPI_AINT)
    COMPLEX(float complex, MPI_C_FLOAT_COMPLEX) COMPLEX(double complex, MPI_C_DOUBLE_COMPLEX)
    COMPLEX(long double complex, MPI_C_LONG_DOUBLE_COMPLEX)
    TRY(bool, MPI_C_BOOL, on_integers + 4, 3, x = a, x)
    TRY(unsigned char, MPI_BYTE, on_integers + 7, 3, x = a, x)
    PAIR(short, MPI_SHORT_INT) PAIR(int, MPI_2INT) PAIR(long, MPI_LONG_INT) PAIR(float, MPI_FLOAT_INT) PAIR(double, MPI_DOUBLE_INT)
    PAIR(long double, MPI_LONG_DOUBLE_INT)
}

/* The map x -> scale x + shift. Composing them does not commute. One datatype leaves out spare. */
struct map { unsigned spare, scale, shift; };
static MPI_Datatype map_type;

static void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(*type == map_type);
    struct map *first = in, *then = inout;
    for (int i = 0; i < *count; i++) then[i].shift += then[i].scale * first[i].shift, then[i].scale *= first[i].scale;
}

static void own(int count, int gaps) {
    MPI_Op op;
    MPI_Request request;
    int commutes;
    size_t bytes = count * sizeof(struct map);
    struct map *out = filled(bytes * size, rank), *in = calloc(1, bytes);
    for (int i = 0; i < count * size; i++) out[i].spare = 0, out[i].scale |= 1;
    MPI_Type_create_subarray(1, (int[]){3}, (int[]){3 - gaps}, &gaps, MPI_ORDER_C, MPI_UNSIGNED, &map_type);
    MPI_Type_commit(&map_type);
    MPI_Op_create(compose, 0, &op);
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
#define SHOW(call) call, printf("%.22s %x\n", #call, digest(in, bytes))
    SHOW(MPI_Allreduce(out, in, count, map_type, op, WORLD));
    SHOW(MPI_Reduce_local(out, in, count, map_type, op));
    SHOW(MPI_Reduce(out, rank == size / 2 ? in : NULL, count, map_type, op, size / 2, WORLD));
    SHOW(MPI_Scan(out, in, count, map_type, op, WORLD));
    SHOW(MPI_Exscan(out, in, count, map_type, op, WORLD));
    if (!gaps) SHOW(MPI_Reduce_scatter_block(out, in, count, map_type, op, WORLD)); /* with gaps, MPICH 5.0 crashes */
    MPI_Iallreduce(out, in, count, map_type, op, WORLD, &request);
    MPI_Op_free(&op);
    SHOW(MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Type_free(&map_type);
    free(out), free(in);
}

void operations(void) {
    predefined();
    for (int gaps = 0; gaps < 2; gaps++) own(3, gaps), own(70000, gaps);
}
