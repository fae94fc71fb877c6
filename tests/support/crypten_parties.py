"""Run inside CrypTen's own processes."""

import numpy as np
import torch


def exchange(crypten, rank, our_shares, plain):
    """Open our shares, and hand out CrypTen's own shares of `plain`."""
    ours = crypten.mpc.MPCTensor.from_shares(torch.from_numpy(our_shares[rank].copy()), precision=16)
    theirs = crypten.cryptensor(torch.tensor(plain), src=0)
    return (
        np.asarray(ours.get_plain_text()),
        np.asarray((ours + theirs).get_plain_text()),
        theirs.share.numpy(),
    )
