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
DECISIVE = 2  # a lead that further folds would not overturn
DOUBT = 0.4  # in what a search expects, as a share of it
GUARD_WEIGHTS = (0, 0.3, 0.7, 1.5, 3, 8)  # against the reward, each in its standard deviations
SAFE_START = 3.5  # margins
LAST_PROPOSALS = 5

# ARMOR's game.
VARIANCE_PRIOR = 20  # steps
POWER_COST = 8  # in deviance, so that a few pairs do not make the prior depend on their visits
TELLING_VISITS = 10  # the noise of fewer is too skewed to say much about the prior
ASCENT_STEPS = 120
LOCAL_RESERVE = 0.02  # of a state's logged occupancy

# The search for replay.
FEWER_RIDERS = 0.65  # from one policy on the path to the next
ITERATION_STEPS = (1, 0.6, 0.4)  # of policy iteration, for each number of riders
DRY_RISKS = (1e-4, 0.2)  # the least and the most chance of a dry queue that is worth weighing
WORTH_A_REPLAY = 1.02  # times the expected gain of the candidate before
HOPELESS_REPLAY, SAFE_REPLAY = 0.6, 2.2  # margins
AS_LIKELY = 0.06  # of the most room to pass
MOST_REPLAYS = 4
MOST_OF_THE_GAIN = 0.93  # beyond which the certificate is not tried
CERTIFICATE_BUDGET = 8  # squared standard errors, the least that it gives up at each pair
