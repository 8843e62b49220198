-- lock-convoy: five clients compute each missing entry while they hold the cache. Run with -N2 -A4m.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.List (sort)
import qualified Data.IntMap.Strict as M

main :: IO ()
main = do
  cache <- newMVar M.empty
  done <- newChan
  forM_ [1 .. 5 :: Int] $ \client -> forkIO $ do
    forM_ [1 .. 50] $ \request -> do
      let key = client * 1000 + request
      _ <- evaluate (length (show (product [1 .. toInteger (key `mod` 200)])))
      modifyMVar_ cache $ \m -> return $! M.insert key (sum (take 9 (sort [k * key `mod` 9973 | k <- [1 .. 9000]]))) m
    writeChan done ()
  replicateM_ 5 (readChan done)
  readMVar cache >>= print . M.size
