import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cubetools.trace.stack import Stack, enter, leave, outermost_call

REGIONS = 4
events = st.tuples(st.booleans(), st.integers(0, REGIONS - 1))


@given(st.lists(st.lists(events, max_size=30), max_size=6))
def test_it_behaves_like_a_list(batches):
    stack, plain, entered = Stack.empty(REGIONS, np.int64), [], 0
    for batch in batches:
        stack = stack.with_room(len(batch))
        depth = stack.depth[0]
        for is_enter, region in batch:
            names = [each for each, _ in plain]
            outermost = names.index(region) + 1 if region in names else 0
            assert outermost_call(stack, depth, region) == outermost
            if is_enter:
                depth, entered = enter(stack, depth, region), entered + 1
                stack.frames[depth] = entered
                plain.append((region, entered))
            else:
                depth = leave(stack, depth, region)
                while outermost and plain.pop()[0] != region:
                    pass
            assert list(zip(stack.regions, stack.frames, strict=True))[1 : depth + 1] == plain
        stack.depth[0] = depth
