//! Every interleaving of a small service, explored by stateright.
