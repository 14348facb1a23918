"""Every layer, under Arm NN's name for it: `from armviz import layers as L`.

Each module lists its layers in `__all__`, so a new layer needs no entry here.
"""

from armviz.core.boundary import *
from armviz.layers.activations import *
from armviz.layers.blocks import *
from armviz.layers.control import *
from armviz.layers.conversion import *
from armviz.layers.convolution import *
from armviz.layers.detection import *
from armviz.layers.elementwise import *
from armviz.layers.filling import *
from armviz.layers.fourier import *
from armviz.layers.gathering import *
from armviz.layers.joining import *
from armviz.layers.layout import *
from armviz.layers.matrices import *
from armviz.layers.measuring import *
from armviz.layers.normalization import *
from armviz.layers.padding import *
from armviz.layers.pooling import *
from armviz.layers.recurrent import *
from armviz.layers.reduction import *
from armviz.layers.reshaping import *
from armviz.layers.resizing import *
from armviz.layers.slicing import *
from armviz.layers.stacking import *
from armviz.layers.standin import *
from armviz.layers.tiling import *
from armviz.layers.transposing import *
from armviz.layers.warping import *
