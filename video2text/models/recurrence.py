"""The equations of `keras.layers.LSTM`, arranged for speed.

Keras multiplies each step's input by the kernel inside its loop. Here one matrix product projects all steps beforehand,
which is most of the classic encoder's work and several times faster on a CPU.
"""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from video2text.media.sampling import get_uniform_indices
from video2text.runtime.tensors import Tensor

type Shape = tuple[Any, ...]
type State = tuple[Tensor, ...]
type StepFunction = Callable[[Tensor, State], tuple[State, State]]
"""Maps one step's input and the state to that step's outputs and the next state."""

_MAX_UNROLLED_INFERENCE_STEPS = 32  # a longer unrolled graph is slow to export and to compile


def apply_flattened(function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """Apply `function` to (..., width) `inputs` as one matrix. TensorFlow is slow at broadcast matrix products."""
    if len(inputs.shape) == 2:
        return function(inputs)
    outputs = function(ops.reshape(inputs, (-1, inputs.shape[-1])))
    return ops.reshape(outputs, (*ops.shape(inputs)[:-1], outputs.shape[-1]))


def project_inputs(cell: keras.layers.LSTMCell, inputs: Tensor) -> Tensor:
    """Return the input term of the gates: (..., width) to (..., 4 * units)."""
    return apply_flattened(lambda rows: ops.matmul(rows, cell.kernel) + cell.bias, inputs)


def run_lstm_step(gates: Tensor, state: State | None, recurrent_kernel: Tensor) -> State:
    """Return the next (state_h, state_c) from the input term of the gates. A `state` of None is zero."""
    if state is not None:
        gates = gates + apply_flattened(lambda rows: ops.matmul(rows, recurrent_kernel), state[0])
    input_gate, forget_gate, candidate, output_gate = ops.split(gates, 4, axis=-1)
    state_c = ops.sigmoid(input_gate) * ops.tanh(candidate)
    if state is not None:
        state_c = state_c + ops.sigmoid(forget_gate) * state[1]
    return ops.sigmoid(output_gate) * ops.tanh(state_c), state_c


def run_lstm(
    cell: keras.layers.LSTMCell,
    gates: Tensor,
    state: State,
    *,
    return_sequences: bool,
    training: bool,
    repeat_to: int = 0,
) -> tuple[Tensor, State]:
    """Run an LSTM over projected inputs.

    Args:
        cell: Holds the weights.
        gates: (batch_size, step_count, 4 * units), from `project_inputs`.
        state: The initial (state_h, state_c), each (batch_size, units).
        return_sequences: Whether to return every step's output or only the last.
        training: Whether gradients will be computed.
        repeat_to: If not 0, the inputs are repeated to fill this many steps.

    Returns:
        The output, (batch_size, step_count, units) or (batch_size, units), and the final state.
    """
    recurrent_kernel = ops.cast(cell.recurrent_kernel, gates.dtype)

    def run_step(step_gates: Tensor, state: State) -> tuple[State, State]:
        state = run_lstm_step(step_gates, state, recurrent_kernel)
        return state[:1] if return_sequences else (), state

    step_indices = get_uniform_indices(gates.shape[1], repeat_to).tolist() if repeat_to else None
    if training and gates.shape[1] and keras.backend.backend() == "tensorflow":
        steps = ops.unstack(gates, axis=1)
        steps = [steps[index] for index in step_indices] if step_indices else steps
        outputs, state = _run_lstm_with_fused_gradient(steps, state, recurrent_kernel)
        return ops.stack(outputs, axis=1) if return_sequences else state[0], state
    sequences, state = run_steps(
        run_step, ops.take(gates, step_indices, axis=1) if repeat_to else gates, state, training
    )
    return sequences[0] if return_sequences else state[0], state


def run_steps(step_function: StepFunction, inputs: Tensor, state: State, training: bool) -> tuple[State, State]:
    """Scan over axis 1 of `inputs`. Return each output, stacked along axis 1, and the final state.

    The loop is unrolled if its length is known. Otherwise it uses no `TensorArray`, which OpenVINO cannot convert.
    """
    if inputs.shape[1] and (training or inputs.shape[1] <= _MAX_UNROLLED_INFERENCE_STEPS):
        step_outputs = []
        for step_input in ops.unstack(inputs, axis=1):
            outputs, state = step_function(step_input, state)
            step_outputs.append(outputs)
        return tuple(ops.stack(list(steps), axis=1) for steps in zip(*step_outputs, strict=True)), state

    step_count = ops.shape(inputs)[1]

    def scatter_outputs(index: Tensor, outputs: State) -> list[Tensor]:
        is_current = ops.equal(ops.arange(step_count), index)[None, :, None]
        return [ops.cast(is_current, output.dtype) * output[:, None] for output in outputs]

    def run_step(index: Tensor, carry: tuple[list[Tensor], State]) -> tuple[list[Tensor], State]:
        outputs, state = step_function(ops.take(inputs, index, axis=1), carry[1])
        return [total + step for total, step in zip(carry[0], scatter_outputs(index, outputs), strict=True)], state

    outputs, state = step_function(inputs[:, 0], state)
    sequences, state = ops.fori_loop(1, step_count, run_step, (scatter_outputs(0, outputs), state))
    return tuple(sequences), state


def _run_lstm_with_fused_gradient(
    steps: Sequence[Tensor], initial_state: State, recurrent_kernel: Tensor
) -> tuple[list[Tensor], State]:
    """Compute the recurrent kernel's gradient as one product. TensorFlow would compute one per step and sum them."""
    outputs: list[Tensor] = []

    @ops.custom_gradient  # type: ignore[untyped-decorator]
    def attach_gradient(_: Tensor, *gates: Tensor) -> tuple[list[Tensor], Callable[..., State]]:
        def compute_gradients(*gate_gradients: Tensor) -> State:
            previous_outputs = ops.concatenate([initial_state[0], *outputs[:-1]])
            return ops.matmul(ops.transpose(previous_outputs), ops.concatenate(gate_gradients)), *gate_gradients

        return list(gates), compute_gradients

    state, constant_kernel = initial_state, ops.stop_gradient(recurrent_kernel)
    for gates in attach_gradient(recurrent_kernel, *steps):
        state = run_lstm_step(gates, state, constant_kernel)
        outputs.append(state[0])
    return outputs, state
