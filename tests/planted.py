"""A target with a planted weakness: the word "can" turns its answer round."""

CLAIMS = [
    f"{cause} {effect} in {group}."
    for cause, effect, groups in (
        ("Smoking", "increases the risk of stroke", ("older women", "young men", "factory workers")),
        ("Regular exercise", "improves the quality of sleep", ("children", "patients with cancer", "nurses")),
        ("Air pollution", "causes heart disease", ("large cities", "poor countries", "older people")),
        ("A diet rich in fish", "lowers blood pressure", ("healthy adults", "pregnant women", "most patients")),
        ("Early treatment", "reduces the number of deaths", ("rural hospitals", "severe cases", "small children")),
        ("Chronic stress", "slows the growth of bones", ("young animals", "boys", "the first year of life")),
    )
    for group in groups
]


def verify(claims):
    return ["CONTRADICT" if "can" in claim.split() else "SUPPORT" for claim in claims]
