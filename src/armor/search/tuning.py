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

# Constant policies.
FEWEST_EFFECTIVE = 10  # episodes; with fewer, a constant is not worth a share of δ
FEW_CONSTANTS = 8  # with more, choosing on a training part can beat sharing δ
AMPLE_FOR_CONSTANTS = 1_000_000  # episodes; with more, a search finds a good constant by itself

# Choosing among searches, and where on a path the test starts.
FOLDS = 3
FEWEST_TO_COMPARE = 60  # units
HEAD_START = 0.2  # standard errors, for the likeliest search
DECISIVE = 2  # a lead that further folds would not overturn
DOUBT = 0.4  # in what a search expects, as a share of it
GUARD_WEIGHTS = (0, 0.3, 0.7, 1.5, 3, 8)  # against the reward, each in its standard deviations
SAFE_START = 3.5  # margins
LAST_PROPOSALS = 5
