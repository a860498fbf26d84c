static int tw_load_all(void) {
  for (int number = 0; number < TW_CODES; ++number) {
    struct tw_loaded loaded;
    if (tw_can_run(tw_code_at(number)) && tw_load(number, &loaded) != TW_AOT_OK) return TW_AOT_FAILED;
  }
  return TW_AOT_OK;
}

/* `a` holds the arguments, and has room for three more. `selected` marks the code for the caller's constants. */
static int tw_launch_best(void* stream, const int64_t grid[3], uint64_t* a, const bool* selected, const char* misfit) {
  int64_t programs = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (grid[axis] < 0 || grid[axis] > INT32_MAX || __builtin_mul_overflow(programs, grid[axis], &programs)) {
      return tw_fail(TW_AOT_REFUSED, "each side of the grid is from 0 to 2^31 - 1, and their product is below 2^63");
    }
  }
  if (programs == 0) return TW_AOT_OK;
  for (int number = 0; number < TW_CODES; ++number) {
    const struct tw_code* code = tw_code_at(number);
    if (!selected[number] || !tw_can_run(code)) continue;
    misfit = code->misfit(a);
    if (misfit == NULL) return tw_run(number, stream, grid, a);
  }
  return tw_fail(TW_AOT_REFUSED, "%s", misfit);
}
