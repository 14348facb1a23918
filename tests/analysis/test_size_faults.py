import armviz as av
from armviz import layers as L


def test_a_declared_formula_is_held_to_the_sizes_that_are_set():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo("N x M"))
    graph.add(L.Activation(), x, name="square", outputs=av.TensorInfo("N x N"))
    graph.set_sizes(N=2, M=3)
    (error,) = graph.validate()
    assert (error.code, error.layer) == ("declared-shape", "square")
    assert "N is 2" in error.message
    assert graph.cause(error).sentences
    graph.set_sizes(M=2)
    assert graph.validate().ok
