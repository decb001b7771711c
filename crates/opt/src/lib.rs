//! Graph-to-Graph optimisation.
