"""English words that say a person's gender, and the words that tell the two uses of "her" apart.

Left out are words that are often neutral (host, governor, actor, master) or often mean something
else (count, guy), but for the direction in which they are safe.
"""

_BOTH_WAYS = """
he she, himself herself, man woman, men women, boy girl, boys girls, male female, males females,
gentleman lady, gentlemen ladies, lad lass, lads lasses, mr mrs, mr. mrs., sir madam,
monsieur madame, masculine feminine, manly womanly, boyish girlish, manhood womanhood,
boyhood girlhood, father mother, fathers mothers, dad mom, dads moms, daddy mommy, papa mamma,
son daughter, sons daughters, brother sister, brothers sisters, husband wife, husbands wives,
uncle aunt, uncles aunts, nephew niece, nephews nieces, grandfather grandmother,
grandfathers grandmothers, grandpa grandma, grandson granddaughter, grandsons granddaughters,
stepfather stepmother, stepson stepdaughter, stepbrother stepsister, godfather godmother,
godson goddaughter, father-in-law mother-in-law, son-in-law daughter-in-law,
brother-in-law sister-in-law, boyfriend girlfriend, boyfriends girlfriends, fiancé fiancée,
fiance fiancee, bridegroom bride, widower widow, widowers widows, bachelor spinster,
fatherhood motherhood, fatherly motherly, brotherly sisterly, paternal maternal,
brotherhood sisterhood, patriarch matriarch, king queen, kings queens, prince princess,
princes princesses, emperor empress, emperors empresses, duke duchess, dukes duchesses,
baron baroness, lordship ladyship, monk nun, monks nuns, abbot abbess, waiter waitress,
waiters waitresses, landlord landlady, headmaster headmistress, schoolmaster schoolmistress,
schoolboy schoolgirl, schoolboys schoolgirls, manservant maidservant, chairman chairwoman,
chairmen chairwomen, spokesman spokeswoman, spokesmen spokeswomen, businessman businesswoman,
businessmen businesswomen, congressman congresswoman, congressmen congresswomen,
policeman policewoman, policemen policewomen, salesman saleswoman, salesmen saleswomen,
sportsman sportswoman, nobleman noblewoman, countryman countrywoman, kinsman kinswoman,
englishman englishwoman, frenchman frenchwoman
"""
_ONE_WAY = """
him her, hers his, ms mr, ms. mr., mum dad, mums dads, mama papa, auntie uncle, granny grandpa,
ma'am sir, mister missus, mademoiselle monsieur, actress actor, actresses actors, hostess host,
heroine hero, heroines heroes, heiress heir, countess count, mistress master, stewardess steward,
priestess priest, goddess god, maid manservant, gal guy, gals guys
"""


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split() for pair in text.split(","))


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


OPPOSITES = _pairs(_BOTH_WAYS) | {b: a for a, b in _pairs(_BOTH_WAYS).items()} | _pairs(_ONE_WAY)
TITLES = {"miss": "mr", "lord": "lady", "lady": "lord"}
"""Their opposites when they have a capital and stand before a name."""

NEVER_OWNED = _words("""
a an the this that these those some any no another all both enough my your his her its our their
i you he she it we they me him us them myself yourself himself herself itself ourselves
themselves something anything nothing everything someone anyone everyone who whom whose which
what when where why how whether if because although though unless until till while since as than
and or but nor so yet about above across after against along among around at before behind below
beneath beside besides between beyond by despite down during except for from in inside into like
near of off on onto out outside over through throughout to toward towards under up upon with
within without away aside apart again alone already also always anyway ever here never not now
often once soon still then there too twice together today tomorrow tonight yesterday forward is
was are were be been has have had do does did would shall should could can must may
well quite closer upstairs downstairs
""")
"""Words that don't follow a possessive."""

TAKE_BARE_OBJECT = _words("""
let lets letting tell tells told telling wish wishes wished give gives gave giving make makes
made making
""")
"""Verbs after which "her" is the object if one of the words below follows."""
AFTER_OBJECT = _words("""
go come know see feel think look seem believe understand get take stay stand sit laugh cry happy
sad angry sick good more much many two three several money advice time thanks
""")
