// Block motion estimation for a video encoder.
//
// Each work-item takes one block of the current frame, finds the block of the previous frame that matches it
// best, and writes its motion vector. It also gives the rate controller a measure of how poorly the block matches,
// now and a frame ago, so that it can tell smooth motion from a scene change.

#define BLOCK 4
#define RANGE 3
#define LAMBDA 6
#define SKIP_THRESHOLD 24
#define CUT_PENALTY 16

// A block with no usable match has this in the place of a motion vector.
#define NO_VECTOR INT_MIN
#define STILL 0

#define CLAMP_TO(v, size) clamp((v), 0, (size) - 1)

typedef struct {
    int width;
    int height;
} Frame;

typedef struct {
    int2 vector;
    uint distortion;
    uint cost;
} Match;

enum BlockMode { MODE_SKIP, MODE_INTER, MODE_INTRA };

constant int2 DIAMOND[8] = {
    (int2)(0, -2), (int2)(1, -1), (int2)(2, 0), (int2)(1, 1),
    (int2)(0, 2), (int2)(-1, 1), (int2)(-2, 0), (int2)(-1, -1),
};

constant int2 CROSS[4] = {(int2)(0, -1), (int2)(1, 0), (int2)(0, 1), (int2)(-1, 0)};

// Pixels outside the frame repeat its edge.
uchar pixel(global const uchar *plane, Frame frame, int x, int y)
{
    return plane[CLAMP_TO(y, frame.height) * frame.width + CLAMP_TO(x, frame.width)];
}

void load_block(global const uchar *plane, Frame frame, int2 origin, uchar *block)
{
    for (int y = 0; y < BLOCK; y++)
        for (int x = 0; x < BLOCK; x++)
            block[y * BLOCK + x] = pixel(plane, frame, origin.x + x, origin.y + y);
}

// The sum of absolute differences. It gives up once it cannot beat `limit`.
uint distortion(const uchar *block, global const uchar *previous, Frame frame, int2 at, uint limit)
{
    uint sum = 0;
    for (int y = 0; y < BLOCK; y++) {
        for (int x = 0; x < BLOCK; x++)
            sum += abs_diff(block[y * BLOCK + x], pixel(previous, frame, at.x + x, at.y + y));
        if (sum >= limit)
            break;
    }
    return sum;
}

// The length of a signed exponential Golomb code.
uint code_length(int value)
{
    uint mapped = value > 0 ? 2 * value - 1 : -2 * value;
    return 2 * (31 - clz(mapped + 1)) + 1;
}

uint vector_bits(int2 vector)
{
    return code_length(vector.x) + code_length(vector.y);
}

bool is_in_range(int2 vector)
{
    return abs(vector.x) <= RANGE && abs(vector.y) <= RANGE;
}

// Makes `vector` the best match if it is cheaper than that.
bool consider(Match *best, int2 vector, const uchar *block, global const uchar *previous, Frame frame, int2 origin)
{
    if (!is_in_range(vector))
        return false;
    uint error = distortion(block, previous, frame, origin + vector, best->cost);
    uint cost = error + LAMBDA * vector_bits(vector);
    if (cost >= best->cost)
        return false;
    best->vector = vector;
    best->distortion = error;
    best->cost = cost;
    return true;
}

// A diamond search: large steps while they help, then one round of small ones.
Match search(const uchar *block, global const uchar *previous, Frame frame, int2 origin)
{
    Match best = {(int2)(0, 0), UINT_MAX, UINT_MAX};
    consider(&best, (int2)(0, 0), block, previous, frame, origin);
    if (best.distortion < SKIP_THRESHOLD)
        return best;

    for (int round = 0; round < RANGE; round++) {
        int2 centre = best.vector;
        bool moved = false;
        for (int i = 0; i < 8; i++)
            moved |= consider(&best, centre + DIAMOND[i], block, previous, frame, origin);
        if (!moved)
            break;
    }

    int2 centre = best.vector;
    for (int i = 0; i < 4; i++)
        consider(&best, centre + CROSS[i], block, previous, frame, origin);
    return best;
}

// What it would cost to code the block from its own mean alone.
uint intra_cost(const uchar *block)
{
    uint sum = 0;
    for (int i = 0; i < BLOCK * BLOCK; i++)
        sum += block[i];
    uchar mean = (sum + BLOCK * BLOCK / 2) / (BLOCK * BLOCK);

    uint cost = LAMBDA * 8;
    for (int i = 0; i < BLOCK * BLOCK; i++)
        cost += abs_diff(block[i], mean);
    return cost;
}

enum BlockMode choose_mode(Match match, const uchar *block)
{
    if (match.distortion < SKIP_THRESHOLD && match.vector.x == 0 && match.vector.y == 0)
        return MODE_SKIP;
    return match.cost <= intra_cost(block) ? MODE_INTER : MODE_INTRA;
}

// Both components in one word, with the vertical one on top.
int pack_vector(int2 vector)
{
    return vector.y * 65536 + vector.x;
}

// Whether two binary angles are as far apart as they can be.
bool is_discontinuous(int a, int b)
{
    return abs_diff(a, b) > INT_MAX;
}

kernel void estimate_motion(global const uchar *current, global const uchar *previous,
                            global const int *earlier_vectors, global int *vectors, global uchar *modes,
                            global uint *activity, global uint *mode_counts, int width, int height)
{
    Frame frame = {width, height};
    int column = get_global_id(0), row = get_global_id(1);
    int2 origin = (int2)(column, row) * BLOCK;
    if (origin.x >= width || origin.y >= height)
        return;
    int index = row * (width / BLOCK) + column;

    uchar block[BLOCK * BLOCK];
    load_block(current, frame, origin, block);
    Match match = search(block, previous, frame, origin);
    enum BlockMode mode = choose_mode(match, block);

    modes[index] = mode;
    atomic_inc(&mode_counts[mode]);
    vectors[index] = mode == MODE_INTRA ? NO_VECTOR : pack_vector(match.vector);

    // Every fourth column is refreshed: there the phase, a binary angle, is half a turn from the start.
    int phase = column << 30;
    uint penalty = is_discontinuous(phase, STILL) ? CUT_PENALTY : 0;
    penalty += earlier_vectors[index] == NO_VECTOR;
    activity[index] = penalty + min(match.distortion / SKIP_THRESHOLD, 15u);
}
