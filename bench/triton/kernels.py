"""Plain Triton kernels, which compare.py times on Triton and on Tilewright."""

import triton
import triton.language as tl


@triton.jit
def add(z, x, y, n, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK) + BLOCK * tl.program_id(axis=0)
    inside = offsets < n
    total = tl.load(x + offsets, inside) + tl.load(y + offsets, inside)
    tl.store(z + offsets, total, inside)


@triton.jit
def softmax(y, x, width, BLOCK: tl.constexpr):
    row = tl.program_id(axis=0).to(tl.int64)
    x += row * width
    y += row * width
    lanes = tl.arange(0, BLOCK)
    inside = lanes < width
    logits = tl.load(x + lanes, inside, float("-inf")).to(tl.float32)
    weights = tl.exp(logits - tl.max(logits))
    tl.store(y + lanes, weights / tl.sum(weights), inside)


@triton.jit
def rms_norm(y, x, weight, width, eps, BLOCK: tl.constexpr):
    row = tl.program_id(axis=0).to(tl.int64)
    x += row * width
    y += row * width
    energy = tl.zeros((BLOCK,), tl.float32)
    for chunk in range(tl.cdiv(width, BLOCK)):
        lanes = chunk * BLOCK + tl.arange(0, BLOCK)
        part = tl.load(x + lanes, lanes < width, 0.0).to(tl.float32)
        energy += part * part
    gain = tl.rsqrt(eps + tl.sum(energy) / width)
    for chunk in range(tl.cdiv(width, BLOCK)):
        lanes = chunk * BLOCK + tl.arange(0, BLOCK)
        inside = lanes < width
        tl.store(y + lanes, gain * tl.load(x + lanes, inside) * tl.load(weight + lanes, inside), inside)


@triton.jit
def transpose(y, x, rows, columns, TILE: tl.constexpr):
    down = (TILE * tl.program_id(axis=0) + tl.arange(0, TILE))[:, None]
    along = (TILE * tl.program_id(axis=1) + tl.arange(0, TILE))[None, :]
    inside = (down < rows) & (along < columns)
    tl.store(y + along * rows + down, tl.load(x + down * columns + along, inside), inside)


@triton.jit
def matmul(c, a, b, M, N, K, a_m, a_k, b_k, b_n, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    tiles_m, tiles_n = tl.cdiv(M, TM), tl.cdiv(N, TN)
    program = tl.program_id(axis=0)
    tile_m, tile_n = tl.swizzle2d(program // tiles_n, program % tiles_n, tiles_m, tiles_n, 8)
    rows = tile_m * TM + tl.arange(0, TM)[:, None]
    columns = tile_n * TN + tl.arange(0, TN)[None, :]
    depth = tl.arange(0, TK)
    left = a + rows % M * a_m + depth[None, :] * a_k
    right = b + depth[:, None] * b_k + columns % N * b_n
    total = tl.zeros((TM, TN), tl.float32)
    for done in range(0, K, TK):
        inside = depth < K - done
        total += tl.dot(tl.load(left, inside[None, :], 0.0), tl.load(right, inside[:, None], 0.0))
        left += a_k * TK
        right += b_k * TK
    tl.store(c + rows * N + columns, total, (rows < M) & (columns < N))


@triton.jit
def attention(o, q, k, v, tokens, scale, CAUSAL: tl.constexpr, D: tl.constexpr, TM: tl.constexpr, TN: tl.constexpr):
    start = tl.program_id(1).to(tl.int64) * tokens * D + tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * TM + tl.arange(0, TM)[:, None]
    queries = tl.load(q + start + rows * D, rows < tokens, 0.0)
    peak, mass = tl.full((TM,), float("-inf"), tl.float32), tl.zeros((TM,), tl.float32)
    mixed = tl.zeros((TM, D), tl.float32)
    for done in range(0, tl.minimum(tl.program_id(0) * TM + TM, tokens) if CAUSAL else tokens, TN):
        places = done + tl.arange(0, TN)
        keys = tl.load(k + start + places[:, None] * D, places[:, None] < tokens, 0.0)
        values = tl.load(v + start + places[:, None] * D, places[:, None] < tokens, 0.0)
        logits = tl.dot(queries, keys.T) * (scale * 1.442695)
        logits = tl.where(places[None, :] <= (rows if CAUSAL else tokens - 1), logits, float("-inf"))
        higher = tl.maximum(peak, tl.max(logits, axis=1))
        decay = tl.exp2(peak - higher)
        weights = tl.exp2(logits - higher[:, None])
        mass = mass * decay + tl.sum(weights, axis=1)
        mixed = mixed * decay[:, None] + tl.dot(weights.to(values.dtype), values)
        peak = higher
    tl.store(o + start + rows * D, mixed / mass[:, None], rows < tokens)
