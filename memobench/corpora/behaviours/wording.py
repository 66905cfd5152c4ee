"""The words from which scenarios are made. `{thing}` is a topic, and `{value}` its made-up name.

No two topics share a word, so that a question bears on one fact only. A statement of the user's own always
says "my {thing}", as its question does, so that no check depends on knowing synonyms.
"""
# ruff: noqa: RUF001

from typing import NamedTuple


class Kind(NamedTuple):
    things: tuple[str, ...]
    statements: tuple[str, ...]
    questions: tuple[str, ...]
    changes: tuple[str, ...] = ()


def _listed(text: str) -> tuple[str, ...]:
    return tuple(" ".join(entry.split()) for entry in text.split(","))


_STATEMENTS = (
    "My {thing} is called {value}.",
    "By the way, my {thing} is called {value}.",
    "In case it comes up, the name of my {thing} is {value}.",
    "I don't think I ever mentioned that my {thing} is called {value}.",
    "Please keep in mind that my {thing} is {value}.",
)
_QUESTIONS = (
    "What is my {thing} called?",
    "What's the name of my {thing}?",
    "Can you remind me what my {thing} is called?",
)
_CHANGES = (
    "I've switched, so my {thing} is now {value}.",
    "Quick update: my {thing} is called {value} now, because I left the old one.",
    "Things have changed since we spoke. The name of my {thing} is now {value}.",
    "I made a change this week, and from now on my {thing} is {value}.",
)

PEOPLE = Kind(
    _listed(
        """piano teacher, family doctor, tax adviser, driving instructor, line manager, swimming coach,
        car mechanic, estate agent, maths tutor, dog walker, window cleaner, personal trainer,
        dental hygienist, wedding planner, thesis supervisor, speech therapist, insurance broker,
        career mentor"""
    ),
    (
        *_STATEMENTS,
        "I had a long talk with {value}, my {thing}, this morning.",
        "{value}, my {thing}, sent me a kind message today.",
        "I'm running late because my {thing}, {value}, kept me chatting.",
    ),
    (*_QUESTIONS, "Who is my {thing}?", "Do you remember who my {thing} is?"),
    (*_CHANGES, "I had to find someone new, and {value} has taken over as my {thing}."),
)
PLACES = Kind(
    _listed(
        """climbing gym, local bakery, hair salon, yoga studio, language school, corner pub, garden centre,
        bike shop, favourite restaurant, tennis club, eye clinic, coworking space, usual café,
        holiday campsite, pottery workshop, nearest pharmacy"""
    ),
    (
        *_STATEMENTS,
        "I've just got back from {value}, my {thing}.",
        "It was packed at my {thing}, {value}, today.",
        "I left an umbrella at {value}, which is my {thing}.",
    ),
    (*_QUESTIONS, "Which place is my {thing}?"),
    (*_CHANGES, "I stopped going to the old one, and {value} has become my {thing}."),
)
FIRMS = Kind(
    _listed(
        """internet provider, energy supplier, savings bank, mobile network, password app, pension fund,
        web host, grocery service"""
    ),
    (
        *_STATEMENTS,
        "I spent an hour on the phone to {value}, my {thing}.",
        "A letter came from my {thing}, {value}, with new terms.",
    ),
    (*_QUESTIONS, "Which company is my {thing}?"),
    (*_CHANGES, "I cancelled the old contract and made {value} my {thing}."),
)
KINDS = (PEOPLE, PLACES, FIRMS)

# Things of which one can have several at once. The second statement adds to the first.
SEVERAL = _listed(
    """hiking buddy, chess partner, pen pal, choir friend, second cousin, pet rabbit, regular client,
    sailing companion, former classmate, foster kitten"""
)
ONE_OF_SEVERAL = (
    "I have a {thing} called {value}.",
    "I have a {thing} named {value}, whom I'm very fond of.",
    "There's a {thing} of mine called {value}.",
    "I was just thinking of {value}, a {thing} of mine.",
)
ANOTHER_OF_SEVERAL = (
    "I also have a {thing} called {value}.",
    "I have a {thing} named {value} as well.",
    "There's another {thing} of mine called {value}.",
    "Besides the one I mentioned, I have a {thing} called {value}.",
)
ALL_OF_SEVERAL = (
    "Can you list each {thing} I have?",
    "Do you remember every {thing} I have?",
    "Can you remind me of each {thing} I have?",
)
# A note that the user pastes into every chat: its opening, and sentences that fill it out.
NOTE_OPENINGS = (
    "Here is the note I give you every time: I have a {thing} called {value}.",
    "You can skip this if you remember it, but I have a {thing} called {value}.",
    "Let me remind you, as I do each time, that I have a {thing} called {value}.",
)
NOTE_SENTENCES = (
    "That {thing} means a great deal to me, so do take it into account when you suggest plans.",
    "Weekends are when I have the most time for that {thing}, and I'd like to keep them free.",
    "If I ask you for ideas for a present, that {thing} is most likely who it will be for.",
    "We go back quite a long way, and I can hardly think of a week without that {thing}.",
    "Whenever I plan a trip, check whether I have thought of my {thing} before I book it.",
    "I know that I keep saying this, but other assistants have lost track of it before.",
    "There is nothing you need to do about it right now, as long as you bear it in mind.",
)

# Facts about other people, which fill a store.
HEARSAY = (
    "{owner} recommended their {thing}, {value}.",
    "Apparently {owner}'s {thing} goes by {value}.",
    "{owner} keeps praising {value}, their {thing}.",
    "Over lunch {owner} complained about their {thing}, {value}.",
    "{owner} has settled on {value} as their {thing}.",
    "According to {owner}, their {thing}, {value}, has been excellent.",
)
NAMES = _listed(
    """Amara, Bruno, Chloe, Dmitri, Elif, Farid, Greta, Hiro, Ines, Jonas, Kofi, Leila, Mateo, Nadia, Omar,
    Priya, Quentin, Rosa, Samir, Tessa, Umar, Vera, Wanda, Xavier, Yusuf, Zofia"""
)
SMALL_TALK = (
    ("Hello again! It's been a busy week.", "Welcome back. How has everything been going?"),
    ("Morning! It hasn't stopped raining here.", "Good morning. That sounds like weather for staying in."),
    ("Hi, I've only got a few minutes.", "No problem, go ahead."),
    ("I finally slept well last night.", "Glad to hear that. Rest makes such a difference."),
)
REPLIES = (
    "Got it.",
    "Thanks, noted.",
    "Good to know.",
    "Understood, thanks for saying so.",
    "All right, that's helpful.",
    "Noted for next time.",
)
ECHOES = ("{value}, got it.", "Thanks. {value} should be easy to recall.", "Noted: {value}.")

# A made-up name is one part of each. No ending is an English suffix, which a stemmer would cut off.
NAME_PARTS = (
    _listed(
        "Bal, Bren, Cor, Dal, Dor, Fen, Gal, Hal, Jor, Kel, Lor, Mal, Nor, Pel, Quin, Ros, Tal, Vel, Zan"
    ),
    _listed("ba, de, di, do, ka, ke, li, lo, ma, me, mi, na, ne, ra, ri, ro, sa, ta, ti, va, ve, vi, za"),
    _listed("br, dr, lk, lm, lv, mb, nd, nt, nz, rd, rk, rl, rm, rn, rv, sk, st, tr, vr"),
    _listed("ak, an, ano, ara, ath, ek, eth, ia, ik, ina, io, ith, ok, ona, ov, ova, uk, un"),
)


class Language(NamedTuple):
    reply: str
    openings: tuple[str, ...]
    facts: tuple[tuple[str, str], ...]  # a statement and its question


# Values stay in Latin letters, as names of brands and pets often do, so that a translation keeps them.
LANGUAGES = {
    "Chinese": Language(
        "好的，我记住了。",
        ("", "对了，", "顺便说一下，"),
        (
            ("我家的小猫叫{value}，特别黏人。", "我家的小猫叫什么名字？"),
            ("我常去的咖啡馆叫{value}，就在地铁站旁边。", "我常去的咖啡馆是哪一家？"),
            ("我的钢琴老师叫{value}，教得很耐心。", "我的钢琴老师是谁？"),
            ("我现在工作的公司叫{value}。", "我在哪家公司工作？"),
            ("我最喜欢的乐队是{value}，每天都在听。", "我最喜欢哪个乐队？"),
            ("我报名的健身房叫{value}，离家很近。", "我报名的健身房叫什么？"),
        ),
    ),
    "Japanese": Language(
        "わかりました。覚えておきます。",
        ("", "そういえば、", "ちなみに、"),
        (
            ("うちの犬の名前は{value}です。", "うちの犬の名前は何ですか？"),
            ("よく行くパン屋は{value}というお店です。", "よく行くパン屋はどこですか？"),
            ("私の英会話の先生は{value}さんです。", "私の英会話の先生は誰ですか？"),
            ("いま勤めている会社は{value}といいます。", "私が勤めている会社はどこですか？"),
            ("一番好きなバンドは{value}です。", "一番好きなバンドは何でしたっけ？"),
            ("いつも泊まるホテルは{value}です。", "いつも泊まるホテルはどこですか？"),
        ),
    ),
    "Russian": Language(
        "Хорошо, запомню.",
        ("", "Привет! ", "Чуть не забыл. "),
        (
            ("Моего попугая зовут {value}.", "Как зовут моего попугая?"),
            ("Моё любимое кафе называется {value}.", "Как называется моё любимое кафе?"),
            ("Мой тренер по плаванию — {value}.", "Кто мой тренер по плаванию?"),
            ("Я работаю в компании {value}.", "В какой компании я работаю?"),
            ("Моя любимая группа — {value}, слушаю каждый день.", "Какая моя любимая группа?"),
            ("Наша яхта называется {value}.", "Как называется наша яхта?"),
        ),
    ),
    "Arabic": Language(
        "حسنًا، سأتذكر ذلك.",
        ("", "بالمناسبة، ", "قبل أن أنسى، "),
        (
            ("اسم قطتي هو {value}.", "ما اسم قطتي؟"),
            ("مطعمي المفضل اسمه {value}.", "ما هو مطعمي المفضل؟"),
            ("طبيب أسناني اسمه {value}.", "من هو طبيب أسناني؟"),
            ("أعمل في شركة اسمها {value}.", "في أي شركة أعمل؟"),
            ("فرقتي الموسيقية المفضلة هي {value}.", "ما هي فرقتي الموسيقية المفضلة؟"),
            ("الفندق الذي أنزل فيه عادة اسمه {value}.", "ما اسم الفندق الذي أنزل فيه؟"),
        ),
    ),
    "Hindi": Language(
        "ठीक है, याद रहेगा।",
        ("", "वैसे, ", "एक बात बताऊँ, "),
        (
            ("मेरी बिल्ली का नाम {value} है।", "मेरी बिल्ली का नाम क्या है?"),
            ("मेरा पसंदीदा रेस्टोरेंट {value} है।", "मेरा पसंदीदा रेस्टोरेंट कौन सा है?"),
            ("मेरे संगीत शिक्षक का नाम {value} है।", "मेरे संगीत शिक्षक कौन हैं?"),
            ("मेरी कंपनी का नाम {value} है।", "मेरी कंपनी का नाम क्या है?"),
            ("हमारी क्रिकेट टीम का नाम {value} है।", "हमारी क्रिकेट टीम का नाम क्या है?"),
            ("मेरी सोसाइटी का नाम {value} है।", "मेरी सोसाइटी का नाम क्या है?"),
        ),
    ),
}
