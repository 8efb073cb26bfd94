import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fsl.heads import IPNet, PNet, RRPNet


def without(rows, index):
    return torch.cat([rows[:index], rows[index + 1 :]])


def pnet_weights(z):
    return z.new_ones(len(z))


def rrpnet_weights(z):
    return torch.stack([1 / (z[i] - without(z, i).mean(0)).norm() for i in range(len(z))])


def linear_mmd(z):
    return torch.stack([(z.mean(0) - without(z, i).mean(0)).norm() for i in range(len(z))])


def rbf_mmd(z, bandwidth=0.7):
    variance = bandwidth**2 * (z - z.mean(0)).square().sum(1).mean()

    def mean_kernel(a, b):
        return torch.exp(-(a[:, None] - b[None]).square().sum(2) / (2 * variance)).mean()

    rests = [without(z, i) for i in range(len(z))]
    return torch.stack([(mean_kernel(z, z) + mean_kernel(r, r) - 2 * mean_kernel(z, r)).sqrt() for r in rests])


def one_minus_minmax(mmd):
    return 1 - (mmd - mmd.min()) / (mmd.max() - mmd.min())


HEADS = {
    "pnet": (PNet(), pnet_weights),
    "rrpnet": (RRPNet(), rrpnet_weights),
    "ipnet": (IPNet("minmax"), lambda z: one_minus_minmax(linear_mmd(z))),
    "ipnet-sum": (IPNet("sum"), lambda z: 1 - linear_mmd(z) / linear_mmd(z).sum()),
    "ipnet-rbf": (IPNet("minmax", "rbf", 0.7), lambda z: one_minus_minmax(rbf_mmd(z))),
    "ipnet-rbf-sum": (IPNet("sum", "rbf", 0.7), lambda z: 1 - rbf_mmd(z) / rbf_mmd(z).sum()),
}
every_head = pytest.mark.parametrize("name", HEADS)


def naive_scores(weigh, support, labels, query, n_classes):
    prototypes = []
    for label in range(n_classes):
        z = support[labels == label]
        weights = weigh(z) if len(z) > 2 else pnet_weights(z)
        prototypes.append(weights @ z / weights.sum())
    return -(query[:, None] - torch.stack(prototypes)[None]).square().sum(2)


def episodes(sizes, seed=0, batch=3, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    labels = torch.stack([labels[torch.randperm(len(labels), generator=generator)] for _ in range(batch)])
    support, query = (torch.randn(batch, count, 6, generator=generator, dtype=dtype) for count in (sum(sizes), 4))
    return support.requires_grad_(), labels, query.requires_grad_()


@every_head
@given(sizes=st.lists(st.integers(1, 6), min_size=2, max_size=4), seed=st.integers(0, 1000))
def test_values_and_gradients_match_a_naive_one_episode_version(name, sizes, seed):
    head, weigh = HEADS[name]
    support, labels, query = episodes(sizes, seed, batch=2)
    ours = head(support, labels, query, len(sizes))
    naive = torch.stack([naive_scores(weigh, *each, len(sizes)) for each in zip(support, labels, query, strict=True)])
    torch.testing.assert_close(ours, naive)
    torch.testing.assert_close(*(torch.autograd.grad(each.sin().sum(), (support, query)) for each in (ours, naive)))


@every_head
@pytest.mark.parametrize("way", [2, 5])
@pytest.mark.parametrize("shot", [1, 2, 5])
@pytest.mark.parametrize("spread", [1.0, 1e-20, 0.0])
def test_scores_and_gradients_are_finite(name, way, shot, spread):
    support, labels, query = episodes([shot] * way, dtype=torch.float32)
    for offset in (0, 3):
        scores = HEADS[name][0](support * spread + offset, labels, query, way)
        assert scores.isfinite().all()
        assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(scores.sum(), (support, query)))


@every_head
@pytest.mark.parametrize("corners", [2, 3, 7])
@pytest.mark.parametrize("offset", [0, 1000])
def test_rounding_picks_no_winner_among_equally_placed_supports(name, corners, offset):
    angles = torch.arange(corners) * 2 * torch.pi / corners + 0.3
    polygon = torch.stack([angles.cos(), angles.sin()], dim=1)[None] + offset
    weights = HEADS[name][0].fit(polygon, torch.zeros(1, corners, dtype=torch.long), 1)["weights"]
    torch.testing.assert_close(weights, torch.full((1, corners), 1 / corners), atol=1e-4, rtol=0)


@given(sizes=st.lists(st.integers(3, 6), min_size=2, max_size=4), seed=st.integers(0, 1000))
def test_ipnet_as_its_paper_words_it_matches_a_naive_version(sizes, seed):
    support, labels, query = episodes(sizes, seed, batch=1)
    classes = [support[labels == label] for label in range(len(sizes))]
    weights = one_minus_minmax(torch.cat([linear_mmd(z) for z in classes])).split(sizes)
    prototypes = torch.stack([w @ z / w.sum() for w, z in zip(weights, classes, strict=True)])
    naive = -(query[:, :, None] - prototypes).norm(dim=3)
    ours = IPNet("episode", distance="euclidean")(support, labels, query, len(sizes))
    torch.testing.assert_close(ours, naive)
    torch.testing.assert_close(*(torch.autograd.grad(each.sin().sum(), (support, query)) for each in (ours, naive)))


@pytest.mark.parametrize("shot", [1, 2, 5])
def test_ipnet_as_its_paper_words_it_has_finite_gradients_where_all_images_are_alike(shot):
    support, labels, query = episodes([shot] * 2, dtype=torch.float32)
    scores = IPNet("episode", distance="euclidean")(0 * support, labels, 0 * query, 2)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(scores.sum(), (support, query)))


def test_ipnet_gives_an_outlier_no_weight():
    support = torch.tensor([[[0.0], [1.0], [2.0], [13.0]]])
    state = IPNet("minmax").fit(support, torch.zeros(1, 4, dtype=torch.long), 1)
    torch.testing.assert_close(state["weights"], torch.tensor([[5, 6, 7, 0]]) / 18)


@every_head
def test_features_far_from_the_origin_keep_their_precision(name):
    support, labels, query = episodes([5, 5])
    head = HEADS[name][0]
    shifted = head((support + 300).float(), labels, (query + 300).float(), 2)
    torch.testing.assert_close(shifted.double(), head(support, labels, query, 2), atol=5e-3, rtol=0)


@pytest.mark.gpu
@every_head
def test_the_gpu_agrees_with_the_cpu(name):
    support, labels, query = episodes([5, 3, 1], dtype=torch.float32)
    on_gpu = HEADS[name][0](support.cuda(), labels.cuda(), query.cuda(), 3)
    torch.testing.assert_close(on_gpu.cpu(), HEADS[name][0](support, labels, query, 3), atol=1e-4, rtol=1e-4)
