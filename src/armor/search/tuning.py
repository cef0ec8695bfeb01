"""The searches' tuning constants. They affect power and time, and never the guarantee."""

# How far each candidate on a path lies from the baseline: the variance that it adds to the weights
# of one step, summed over an episode. Over many steps the weights have a variance near
# exp(distance), so the far candidates lie close together.
DISTANCES = (0.12, 0.3, 0.55, 0.85, 1.25, 1.8, 2.6, 4, 6, 9, 14, 24)
WORTH_A_CANDIDATE = 1.1  # times the expected gain of the one before
LINEAR_PUSHES = (0.4, 0.8, 1.6, 4, 40)  # the spread of the added logits, over a whole episode

LARGEST_CORRECTION = 20  # of an action's share over its propensity
MOST_ACTIONS = 32  # that a search on features tells apart; the others keep to the baseline
AMPLE_STEPS = 500  # for each state: with so many, sharing between states adds little
FEW_STATES = 12  # too few to share anything

MOST_LEAVES = 12
MOST_LEARNED_STATES = 48
TREE_KEEPS = 0.97  # of the ensemble's expected gain, if the tree is to stand in for it

FEWEST_ITERATED = 100  # training episodes, for a round of policy iteration
PART_WAY = 0.55  # of the greedy policy's expected gain, for the policy whose values it uses

# Where states hold measurements. The search's own intercept then finds a good constant too.
CONSTANTS_SHARE, CONSTANTS_SHARE_ON_FEATURES = 0.5, 0.25  # of δ
TRAIN_SHARE_ON_FEATURES, TRAIN_SHARE_OVER_STEPS = 0.5, 0.3
AMPLE_TRAINING = 400_000  # steps
