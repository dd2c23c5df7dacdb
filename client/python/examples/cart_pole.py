"""`auto` learns to balance MuJoCo's cart-pole, as Gymnasium ships it.

It is told nothing but the action space. An episode ends when the pole leans 0.2 rad, or else after
1,000 steps.
"""

from pathlib import Path

import gymnasium
import loopwise
from loopwise.adapters.gymnasium import Agent, Episode


def main(out: Path = Path("out")) -> list[Episode]:
    with gymnasium.make("InvertedPendulum-v5") as env, loopwise.connect() as client:
        agent = Agent(client, env)
        episodes = agent.run(2500, seed=0)
        history = agent.session.history()
    print("Steps in each episode:", *(episode.steps for episode in episodes))
    history.plot(
        out / "cart_pole.png",
        title="MuJoCo's cart-pole under auto",
        output_names=["cart (m)", "pole (rad)", "cart (m/s)", "pole (rad/s)"],
        input_names=["motor"],
    )
    print(f"The plot is in {out / 'cart_pole.png'}")
    return episodes


if __name__ == "__main__":
    main()
