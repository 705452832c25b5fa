"""The two algorithms of Pimentel-Alarcón and Nowak's "Random Consensus Robust PCA".

The paper's M is X transposed: its rows are our features, and its columns are our samples.
"""
