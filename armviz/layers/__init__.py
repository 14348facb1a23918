"""Every layer, under Arm NN's name for it: `from armviz import layers as L`.

Each module lists its layers in `__all__`, so only a new module needs a line here. The names spelled
out are the layers that the engine itself needs, and the choices that several layers' fields share.
"""

from armviz.core.execution.subgraph import Subgraph as Subgraph
from armviz.core.ir.boundary import Constant as Constant, Input as Input
from armviz.core.ir.state import NextState as NextState, State as State
from armviz.core.samples.patterns import Sample as Sample
from armviz.core.samples.pictures import PixelRange as PixelRange
from armviz.kernels.elementwise import (
    BinaryFunction as BinaryFunction,
    BinaryOperation as BinaryOperation,
    ComparisonOperation as ComparisonOperation,
    LogicalBinaryOperation as LogicalBinaryOperation,
    UnaryFunction as UnaryFunction,
    UnaryOperation as UnaryOperation,
)
from armviz.kernels.narrowing import RoundMode as RoundMode
from armviz.kernels.sampling import InterpolationMode as InterpolationMode
from armviz.layers._rules.data_layout import DataLayout as DataLayout
from armviz.layers._rules.fused_activation import FusedActivation as FusedActivation
from armviz.layers._rules.windows import Padding as Padding
from armviz.layers.activation.activation import *
from armviz.layers.activation.softmax import *
from armviz.layers.control.branches import *
from armviz.layers.control.loops import *
from armviz.layers.control.scan import *
from armviz.layers.conversion.blocks import *
from armviz.layers.conversion.cast import *
from armviz.layers.conversion.fake_quantization import *
from armviz.layers.conversion.quantize_linear import *
from armviz.layers.convolution._base import WeightsLayout as WeightsLayout
from armviz.layers.convolution.convolution import *
from armviz.layers.convolution.deformable import *
from armviz.layers.convolution.transpose_convolution import *
from armviz.layers.detection import *
from armviz.layers.elementwise.arithmetic import *
from armviz.layers.elementwise.select import *
from armviz.layers.fourier import *
from armviz.layers.matmul.attention import *
from armviz.layers.matmul.determinant import *
from armviz.layers.matmul.einsum import *
from armviz.layers.matmul.fully_connected import *
from armviz.layers.matmul.group_query import *
from armviz.layers.matmul.matmul import *
from armviz.layers.matmul.multi_head import *
from armviz.layers.matmul.rotary import *
from armviz.layers.movement.chunk import *
from armviz.layers.movement.concat import *
from armviz.layers.movement.gather import *
from armviz.layers.movement.mask import *
from armviz.layers.movement.pad import *
from armviz.layers.movement.scatter import *
from armviz.layers.movement.slice import *
from armviz.layers.movement.space_to_depth import *
from armviz.layers.movement.split import *
from armviz.layers.movement.stack import *
from armviz.layers.movement.tile import *
from armviz.layers.movement.transpose import *
from armviz.layers.movement.unpool import *
from armviz.layers.normalization.batch_norm import *
from armviz.layers.normalization.fused import *
from armviz.layers.normalization.layer_norm import *
from armviz.layers.pooling import *
from armviz.layers.recurrent.lstm import *
from armviz.layers.recurrent.quantized_lstm import *
from armviz.layers.recurrent.rnn import *
from armviz.layers.recurrent.svdf import *
from armviz.layers.reduction.cumulative import *
from armviz.layers.reduction.reduce import *
from armviz.layers.reduction.top_k import *
from armviz.layers.reduction.unique import *
from armviz.layers.resize.grid_sample import *
from armviz.layers.resize.interpolate import *
from armviz.layers.resize.resize import *
from armviz.layers.resize.roi_align import *
from armviz.layers.shape.fill import *
from armviz.layers.shape.reshape import *
from armviz.layers.shape.shape_of import *
from armviz.layers.standin import *
